#pragma once

#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "core/finding.hpp"

namespace ringside {

/// What a finding is about. The first four are read from an inspection or from a soak's readings,
/// so the judge derives them anew and sets aside those that a run recorded.
enum class Topic { launch, gpus, adapters, soak, run, links, speed, comparison, logs, record };

struct FindingKind {
  std::string_view code;  ///< Scripts depend on it.
  Topic topic;
  Severity severity;  ///< The highest. Weaker evidence lowers it.
  /// `hosts` means those that the finding names, or the only host of its run.
  Blame blames;
  std::string_view cause;
  std::string_view fix;
  bool withholds_pass = false;
};

namespace catalogue {

using enum Severity;
using enum Blame;
inline constexpr bool withholds_pass = true;

/// Every kind of finding. `ringside list --findings` turns it into docs/findings.md.
inline constexpr auto kinds = std::to_array<FindingKind>({
    {"world_size", Topic::launch, failure, launch,
     "srun without PMIx, or the mpirun of another MPI, started many copies of rank 0.",
     "The tasks did not join one MPI job. Pass --mpi=pmix to srun (see srun --mpi=list), or use "
     "the mpirun of the MPI that built ringside."},
    {"ranks_share_gpu", Topic::launch, failure, launch,
     "There are more ranks than GPUs, or all ranks have one CUDA_VISIBLE_DEVICES.",
     "Start one rank for each GPU, and look at CUDA_VISIBLE_DEVICES. --share-gpu allows it, to "
     "test the software alone."},
    {"peers_hidden", Topic::launch, failure, launch,
     "--gpus-per-task confines each rank to its own GPU.",
     "Ask for --gpus-per-node, not --gpus-per-task, or add --gpu-bind=none: a rank must see its "
     "neighbours' GPUs to reach them directly."},
    {"bound_to_one_core", Topic::launch, warning, launch,
     "The launcher binds ranks that way by default.",
     "NCCL's threads need cores of their own. Pass --cpus-per-task to srun, or --bind-to none (or "
     "numa) to mpirun."},
    {"far_from_gpu", Topic::launch, warning, launch, "A rank is bound to the other socket.",
     "Bind each rank to its GPU's CPUs (see nvidia-smi topo -m), or not at all: srun "
     "--cpu-bind=none, mpirun --bind-to none."},
    {"locked_memory_low", Topic::launch, warning, launch,
     "The login shell or slurmd passed on a limit below 1 GiB.",
     "RDMA must pin its buffers. Set LimitMEMLOCK=infinity for slurmd and "
     "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, or ulimit -l unlimited."},
    {"version_differs", Topic::launch, failure, hosts,
     "A host missed an update of the driver, NCCL, MPI or ringside.",
     "Give these hosts the same image, modules and library path as the others."},
    {"setting_differs", Topic::launch, failure, launch,
     "The launcher did not forward a variable, or a host has its own nccl.conf.",
     "Give every rank the same value: mpirun forwards a variable only with -x. Look also at the "
     "hosts' profiles and nccl.conf."},
    {"firmware_differs", Topic::launch, warning, hosts, "A part was replaced.",
     "Flash parts of one model with one firmware."},
    {"not_checked", Topic::launch, not_checked, nobody,
     "A sysfs file, an NVML call or the kernel log is unreadable, as is usual in a container or "
     "without root. This withholds a pass only if you declared the figure, or a host was not "
     "inspected at all.",
     ""},
    {"gpus_missing", Topic::gpus, failure, hosts,
     "A GPU is off the bus, or the driver did not take it.",
     "Compare lspci with nvidia-smi, and look for NVRM lines in the kernel log. Power-cycle the "
     "host; if the GPU stays away, reseat or replace it."},
    {"gpu_driver", Topic::gpus, failure, hosts,
     "The kernel module is not loaded, or does not match its libraries.",
     "Load the NVIDIA kernel module. After an update of the driver, reboot the host."},
    {"gpu_lost", Topic::gpus, failure, hosts, "The GPU fell off the bus, or needs a reset.",
     "Save nvidia-bug-report.sh's output, then power-cycle the host."},
    {"gpu_throttled", Topic::gpus, failure, hosts, "The GPU is too hot, or its power brake is on.",
     "Check the host's fans, air or coolant flow, and power supplies."},
    {"gpu_power_limited", Topic::gpus, warning, hosts, "Its power limit is below the default.",
     "Unless that is the site's policy, raise it: nvidia-smi -pl."},
    {"gpu_busy", Topic::gpus, warning, nobody, "Another process uses the GPU.",
     "Figures measured now will be low. nvidia-smi lists the processes."},
    {"gpu_memory_errors", Topic::gpus, failure, hosts,
     "It has uncorrected ECC errors, or a row remapping is pending or has failed.",
     "Drain the host and reset the GPU. If remapping failed, or errors return, replace it."},
    {"ecc_off", Topic::gpus, warning, hosts, "Someone turned ECC off.",
     "Memory faults go unseen. Run nvidia-smi -e 1, and reboot."},
    {"nvlink_down", Topic::gpus, failure, hosts,
     "A link did not train, or the fabric manager is down.",
     "See nvidia-smi nvlink -s and the fabric manager's log. Reset the GPUs; if the links stay "
     "down, reseat the module or the bridge."},
    {"pcie_narrow", Topic::gpus, failure, hosts, "A card or riser is badly seated.",
     "Reseat the card and its riser, and power-cycle the host. lspci -vv shows the link as "
     "LnkSta."},
    {"pcie_slow", Topic::gpus, failure, hosts,
     "The link trained at a low speed, or the BIOS limits the slot.",
     "Look at the slot's generation in the BIOS, reseat the card, and power-cycle the host."},
    {"xid_logged", Topic::gpus, failure, hosts,
     "A GPU or an NVSwitch had a fault since the host booted. It is a warning if the fault passes "
     "by itself, or if the driver says that no recovery is pending.",
     "Look the number up in NVIDIA's catalogue of Xid errors. After a fatal one, reset the GPUs or "
     "reboot the host."},
    {"gpu_needs_recovery", Topic::gpus, failure, hosts,
     "The driver asks for a reset or a reboot after a fault.",
     "Drain the host and do what the driver asks: nvidia-smi -q shows it as GPU Recovery Action."},
    {"nvlink_fabric_down", Topic::gpus, failure, hosts,
     "The fabric manager has not taken the GPU in, or reports its links as unhealthy.",
     "See Fabric in nvidia-smi -q, and the fabric manager's log. Restart the fabric manager, then "
     "reset the GPUs."},
    {"nvlink_domain_split", Topic::gpus, failure, hosts,
     "A GPU is in another NVLink clique than the rest of its host, or one tray than the rest of "
     "its rack. For several trays it is a warning, since a rack may be partitioned on purpose.",
     "Compare ClusterUUID and CliqueId in nvidia-smi -q, and the partitions of the rack's "
     "switches."},
    {"peer_access_off", Topic::gpus, failure, hosts,
     "GPUs cannot reach each other's memory. It is a warning unless NVLink joins them, since some "
     "PCIe hosts are built that way.",
     "See nvidia-smi topo -p2p r. Look at the fabric manager, MIG mode, ACS and the IOMMU."},
    {"peer_traffic_detour", Topic::adapters, failure, hosts,
     "ACS or the IOMMU sends a GPU's traffic through the CPU, though its peer is on the same PCIe "
     "switch.",
     "On bare metal, turn ACS off in the BIOS or with setpci, and boot with iommu=pt."},
    {"partition_key_differs", Topic::adapters, failure, hosts,
     "The subnet manager has put a port in another InfiniBand partition than its peers.",
     "Add the port's GUID to the partition in the subnet manager, and look at NCCL_IB_PKEY."},
    {"port_role_unsure", Topic::adapters, not_checked, nobody,
     "A port is down, and nothing settles whether it is a rail or a spare.",
     "Give the number of rails with --adapters, or name them with --rail-ports or NCCL_IB_HCA.",
     withholds_pass},
    {"xid_during_run", Topic::gpus, failure, hosts,
     "The GPU's memory, NVLinks, bus or firmware failed.",
     "Save nvidia-bug-report.sh's output, and look the number up in NVIDIA's catalogue."},
    {"gpu_test_failed", Topic::gpus, failure, hosts,
     "The health check's copy gave wrong data or a hardware error.",
     "Look for Xid errors in the kernel log, and see that the fabric manager runs. Reset the GPU; "
     "if the test fails again, replace it."},
    {"inspection_hung", Topic::gpus, failure, hosts, "The driver of a GPU or an adapter hangs.",
     "See whether nvidia-smi and ibstat hang too; if so, reboot the host. If they are only slow to "
     "start, run nvidia-persistenced."},
    {"slow_gpu_memory", Topic::gpus, failure, hosts,
     "The memory is hot or has a low clock, or another process uses it.",
     "Look at its memory clock and temperature, ECC errors and remapped rows (nvidia-smi -q), and "
     "for another process on it."},
    {"slow_gpu_tensor_cores", Topic::gpus, failure, hosts,
     "Heat or a power limit holds the SM clock down.",
     "Look at its SM clock, power limit and throttle reasons (nvidia-smi -q -d "
     "CLOCK,POWER,PERFORMANCE)."},
    {"slow_gpu_launches", Topic::gpus, failure, hosts,
     "The CPU core that drives the GPU is slow or shared.",
     "Look at the CPU core that drives it (binding, governor, other load), then at its PCIe link."},
    {"adapters_missing", Topic::adapters, failure, hosts,
     "A card is off the bus, or its driver failed.",
     "Compare lspci with ibstat, and look for the adapter's driver in the kernel log. Power-cycle "
     "the host; if the card stays away, reseat or replace it."},
    {"port_down", Topic::adapters, failure, hosts,
     "A cable, a transceiver or a switch's port is faulty.",
     "Check the cable, the transceiver and the switch's port; for INIT, the subnet manager. If the "
     "port is a spare, say so with --adapters, --ignore or NCCL_IB_HCA."},
    {"port_slow", Topic::adapters, failure, hosts,
     "The link came up on fewer lanes, or at a lower speed.",
     "Clean, reseat or replace the cable, and look at the speed of the switch's port. If the port "
     "serves storage, say so with --adapters, --ignore or NCCL_IB_HCA."},
    {"port_unused", Topic::adapters, info, nobody,
     "NCCL would not use the port, so it was not judged.", ""},
    {"pcie_limits_port", Topic::adapters, warning, hosts, "The slot is slower than the port.",
     "Move the card to a wider or newer slot."},
    {"errors_rising", Topic::adapters, failure, hosts,
     "A cable is dirty or failing, or a GPU's memory or NVLink is.",
     "For a port, clean, reseat or replace the cable and transceivers. For a GPU, read nvidia-smi "
     "-q and the kernel log; if the errors go on after a reset, reseat or replace it."},
    {"counter_full", Topic::adapters, warning, hosts,
     "An error counter stopped at its highest value.",
     "The link has had many errors. Clear them with perfquery -R, and run again to see whether "
     "they return."},
    {"no_gpudirect_rdma", Topic::adapters, failure, hosts,
     "The host has neither a peer-memory module nor DMA-BUF.",
     "Traffic will detour through the CPU's memory. Run modprobe nvidia-peermem, or use NVIDIA's "
     "open kernel driver, which has DMA-BUF."},
    {"socket_fallback", Topic::adapters, failure, hosts,
     "NCCL was told to avoid InfiniBand, or a container hides it.",
     "Look at NCCL_IB_DISABLE, NCCL_NET and NCCL_IB_HCA, and make sure that the job sees "
     "/dev/infiniband, libibverbs and the network's plugin. NCCL_DEBUG=INFO gives the reason."},
    {"wrong_data", Topic::run, failure, hosts,
     "Memory or a link is faulty, or NCCL_PROTO=LL128 was forced. After a collective across hosts "
     "no host is blamed, since the data passed through all of them.",
     "Do not train on these nodes. Run the same case on halves of them, and look at ECC, Xid and "
     "link errors (`ringside doctor`) and at a forced NCCL_PROTO=LL128."},
    {"silent_rank", Topic::run, failure, hosts, "A rank or its host hung.",
     "Look at the named host's kernel log and GPUs, then run without it."},
    {"stalled", Topic::run, failure, hosts, "All ranks wait, often for the network.",
     "Run it again on fewer hosts, with NCCL_DEBUG=INFO."},
    {"run_failed", Topic::run, failure, launch, "An error ended the run. The message names it.",
     ""},
    {"below_min_bw", Topic::run, failure, hosts,
     "`collective` averaged less than 0.9 of NCCL_TESTS_MIN_BW.",
     "The mean depends on the sizes swept. `ringside diagnose` looks for a slow part."},
    {"interrupted", Topic::run, warning, launch, "A signal ended the run.",
     "A time limit, a cancel or the death of another rank does this: see the job's log."},
    {"incomplete_run", Topic::run, not_checked, nobody, "The run did not reach its end.",
     "Look at the job's output for a crash, a hang or a time limit, and run it again.",
     withholds_pass},
    {"noisy", Topic::run, warning, nobody,
     "Other work took the CPU cores, or the samples scattered, so some figures decide nothing.",
     "Measure again while nothing else runs on these nodes, and give each rank a core."},
    {"shared_gpu", Topic::run, not_checked, launch,
     "Ranks shared a GPU, so no interconnect was measured.",
     "Run on two ranks or more, each with a GPU of its own.", withholds_pass},
    {"single_rank", Topic::run, not_checked, launch,
     "There was one rank, so no interconnect was measured.",
     "Run on two ranks or more, each with a GPU of its own.", withholds_pass},
    {"no_expectation", Topic::run, not_checked, nobody,
     "The hardware is not one that ringside knows, so parts were only held to each other.",
     "Give --expect with a preset, a limits file or a known-good result, or give --link-GBps."},
    {"drift", Topic::soak, failure, hosts,
     "Heat builds up, a link degrades, or other jobs have started.",
     "Lay the temperatures, clocks and error counters beside the speed, in the report. If the "
     "collective alone slowed, run `ringside diagnose` at once, and look for other jobs' traffic."},
    {"soak_stall", Topic::soak, failure, hosts,
     "A daemon or swapping stops a rank, or a link flaps.",
     "Look at the kernel log of that moment, and for a daemon, swapping or a link that flaps."},
    {"throttled_under_load", Topic::soak, failure, hosts,
     "The cooling or the power does not suffice.",
     "Check the host's fans, air or coolant flow, and power supplies."},
    {"slow_node", Topic::links, failure, hosts,
     "The host's cables, switch ports or PCIe links are slow, or it has other work.",
     "Look at its cables and switch ports, its adapters' PCIe links, and what else runs on it."},
    {"slow_rail", Topic::links, failure, hosts,
     "One adapter's cable, switch port or PCIe link is slow.",
     "Look at that adapter's cable, switch port and PCIe link, and at the PCIe link of the GPU "
     "that uses it."},
    {"flapping_port", Topic::links, failure, hosts,
     "A cable or a transceiver is failing, so that the link drops packets or retrains.",
     "Read the port's error and link-down counters, at the adapter and at the switch. Clean, "
     "reseat or replace its cable."},
    {"slow_latency", Topic::links, failure, hosts,
     "A link corrects many errors, the adapter is far from its CPU, or the CPU saves power. If "
     "several hosts below one switch have it, the fabric is blamed.",
     "Look at the port's error counters, and at the host's power saving, interrupts and binding."},
    {"slow_switch", Topic::links, failure, fabric,
     "A leaf switch runs its ports at a lower rate, or drops packets.",
     "Look at that switch's port speeds, temperature and log. No host is at fault."},
    {"path_unreachable", Topic::links, failure, fabric,
     "A route is missing or a filter drops the traffic, between two hosts that reach others.",
     "Trace the route between the two, and look at the switches' tables and filters."},
    {"flows_collide", Topic::links, warning, fabric,
     "Static routing, such as ECMP, puts several flows on one cable while others idle.",
     "No part is broken. Adaptive routing helps, and so do more flows for each pair "
     "(NCCL_IB_QPS_PER_CONNECTION)."},
    {"port_busy", Topic::links, not_checked, nobody, "Another job or a file system uses the port.",
     "Run it again when these hosts are quiet.", withholds_pass},
    {"hosts_slow_alike", Topic::links, not_checked, nobody,
     "They are of an older kind, or they share a setting, a firmware or a switch.",
     "If they are built to be slower, diagnose them apart from the others. If not, look for what "
     "they share: `ringside doctor` compares their settings.",
     withholds_pass},
    {"slow_rail_everywhere", Topic::links, failure, fabric,
     "That rail's switches are slow, or its slot is in every host.",
     "Look at that rail's switches, and at what sets its adapter apart on all hosts: its rate, its "
     "PCIe slot, or a GPU that shares it."},
    {"slow_link", Topic::links, failure, fabric, "A hop on the route between two hosts is slow.",
     "Trace the route between the two, and read the error counters along it."},
    {"slow_uplink", Topic::links, failure, fabric, "A switch's uplinks are down, slow or busy.",
     "Look for uplinks that are down, slow or busy with other jobs; no host is at fault. If the "
     "fabric is built that way, give --oversubscription."},
    {"fabric_slow", Topic::links, failure, fabric,
     "Traffic across the switches is slower than --oversubscription allows.",
     "Check adaptive routing, the uplinks and other jobs on the fabric."},
    {"fabric_oversubscribed", Topic::links, warning, fabric,
     "The fabric is built that way, or is congested.",
     "If the fabric is built that way, give its ratio with --oversubscription. If not, check "
     "adaptive routing, the uplinks and other jobs on the fabric."},
    {"slow_gpu_links", Topic::links, failure, hosts, "One GPU's NVLinks or PCIe path are slow.",
     "Look at `nvidia-smi nvlink --status`, the fabric manager's log, and the PCIe links."},
    {"slow_gpu_pair", Topic::links, failure, hosts,
     "The NVLinks or the PCIe path between two GPUs are slow.",
     "Look at `nvidia-smi nvlink --status`, the fabric manager's log, and the PCIe links."},
    {"slow_gpu_interconnect", Topic::links, failure, hosts,
     "The host's NVSwitches or fabric manager are at fault, or ACS is on.",
     "Look at `nvidia-smi nvlink --status`, the fabric manager's log, and the PCIe links."},
    {"slow_tray_link", Topic::links, failure, hosts,
     "A GPU's NVLinks to the rack's switches are slow, with every tray that it was paired with.",
     "Look at `nvidia-smi nvlink --status` on that tray, and at its seat in the cable cartridge."},
    {"trays_slow_everywhere", Topic::links, failure, fabric,
     "A switch tray of the rack is down, or has lost links.",
     "Look at the rack's NVLink switches and their manager's log."},
    {"trays_not_judged", Topic::links, not_checked, nobody,
     "NVLink between trays could not be measured, or too few trays took part to tell which is "
     "slow.",
     "See that nvidia-imex runs and that the job has /dev/nvidia-caps-imex-channels, and run it on "
     "three trays or more.",
     withholds_pass},
    {"network_slow_everywhere", Topic::links, failure, fabric,
     "The expectation is wrong, or something that all hosts share is.",
     "No single part is to blame. Check the expectation, then what all hosts share: the transport "
     "in use, GPUDirect, ACS and the IOMMU. `ringside doctor` reads some."},
    {"inside_slow_everywhere", Topic::links, failure, hosts,
     "The expectation is wrong, or peer traffic takes a detour.",
     "Check the expectation, then the fabric manager, ACS and the IOMMU."},
    {"network_unreachable", Topic::links, failure, fabric,
     "Most probes between hosts gave nothing.",
     "Run `ringside doctor`, and again with NCCL_DEBUG=INFO."},
    {"gpu_pairs_uneven", Topic::links, warning, nobody,
     "The host is wired unevenly, or has a fault.",
     "Compare the matrix with `nvidia-smi topo -m`, or add a host of the same kind."},
    {"links_not_retested", Topic::links, warning, fabric,
     "The rounds ran out before some slow pairs could be retested alone.",
     "Give more --rounds, or run it again when the fabric is quiet."},
    {"hosts_not_in_topology", Topic::links, warning, nobody,
     "topology.conf lacks them, or knows them by other names.",
     "Add them to topology.conf, by the names that they report."},
    {"gpu_pairs_unreachable", Topic::links, not_checked, launch,
     "GPUs are hidden from each other, or lack peer access.",
     "Ask Slurm for GPUs by node, not by task, or pass --gpu-bind=none. Some PCIe hosts have no "
     "peer access at all."},
    {"hosts_not_probed", Topic::links, not_checked, launch,
     "Hosts ran unequal numbers of ranks or fewer than their rails, or some lack NCCL.",
     "Start one rank for each GPU on every host, and check that NCCL can be loaded there.",
     withholds_pass},
    {"not_confirmed", Topic::links, not_checked, nobody,
     "There were too few retests to blame or clear a host.",
     "Run it again on these hosts and a few good ones, with more --rounds, when the fabric is "
     "quiet.",
     withholds_pass},
    {"no_links_judged", Topic::links, not_checked, launch,
     "The run had one host, and no links between GPUs.",
     "Run `ringside diagnose` on several hosts, or with one rank for each GPU.", withholds_pass},
    {"probe_skipped", Topic::links, not_checked, nobody,
     "A GPU probe could not run. The message says what it lacks.",
     "A part that only this probe would show slow may have been missed."},
    {"low_bandwidth", Topic::speed, failure, hosts,
     "One part is slow, or the set-up is slow everywhere.",
     "Run `ringside diagnose` on these nodes to find the slow link, and `ringside doctor` for a "
     "port that is down or a missing GPUDirect RDMA."},
    {"high_latency", Topic::speed, failure, hosts,
     "Ranks share a core, or NCCL was forced to a slow protocol.",
     "Look at the CPUs first: ranks that share a core or sit on the wrong socket, the governor, "
     "other load. Then at NCCL_PROTO and NCCL_ALGO."},
    {"slow_rails", Topic::speed, failure, hosts, "A port is slow, down or unused.",
     "`ringside doctor` names a port that is down or slow, and `ringside diagnose` tells the "
     "sender from the receiver and the switch."},
    {"dead_rails", Topic::speed, failure, hosts, "A port is down or unused.",
     "`ringside doctor` names a port that is down or slow, and `ringside diagnose` tells the "
     "sender from the receiver and the switch."},
    {"slow_ring_edge", Topic::speed, failure, hosts,
     "One link of the ring is slow. Until a retest confirms it, this is a warning that withholds a "
     "pass. A host fails only if the edges to and from it are both slow.",
     "`ringside diagnose` tells the sender from the receiver and the switch.", withholds_pass},
    {"limit_missed", Topic::speed, failure, hosts,
     "A figure is past a limit in your file. The message names the limit.",
     "Look at each rank's time in `ringside report`, then at the clocks of the slowest."},
    {"bandwidth_collapses", Topic::speed, failure, nobody,
     "Large transfers overrun a switch's buffers or a link loses packets, so they are sent again.",
     "Look at the ports' counters of errors, drops and pauses, and at the fabric's congestion "
     "control. `ringside diagnose` shows whether one link is at fault."},
    {"gpudirect_unused", Topic::speed, failure, nobody,
     "The host lacks a peer-memory module, or the adapter is far from the GPU.",
     "Load nvidia-peermem or use a driver with DMA-BUF, and see with nvidia-smi topo -m that each "
     "GPU shares a PCIe switch with its adapter. If none does, set NCCL_NET_GDR_LEVEL=SYS."},
    {"peer_access_unused", Topic::speed, failure, nobody,
     "A setting, a container or the PCIe tree keeps the GPUs from each other's memory.",
     "Look at nvidia-smi topo -p2p r and at NCCL_P2P_DISABLE, and see that each rank can see all "
     "GPUs of its node."},
    {"rack_nvlink_unused", Topic::speed, failure, nobody,
     "The trays are not in one NVLink domain, or the job has no IMEX channel.",
     "Compare the trays' cliques in nvidia-smi -q, and see that nvidia-imex runs and that "
     "/dev/nvidia-caps-imex-channels exists in the job."},
    {"nvls_not_used", Topic::speed, warning, nobody, "NVLS is turned off or unavailable.",
     "Look at NCCL_ALGO, NCCL_NVLS_ENABLE, the fabric manager, and NCCL's version (2.17 or "
     "later)."},
    {"other_hardware", Topic::speed, warning, nobody, "The preset is for another GPU.",
     "Use --expect auto, or another preset: `ringside check --list-presets`."},
    {"limit_not_applied", Topic::speed, not_checked, nobody,
     "A limit names a case that was not measured.",
     "Measure it, or give the limit \"optional\": true.", withholds_pass},
    {"not_judged", Topic::speed, not_checked, nobody,
     "One sweep could not be held to the standard. The message says why.",
     "Check it against a limits file or a known-good result."},
    {"nothing_judged", Topic::speed, not_checked, nobody, "No sweep could be held to the standard.",
     "Measure a case that the expectation covers, up to 1 GiB or more.", withholds_pass},
    {"slow_group", Topic::speed, warning, nobody,
     "In a replayed step, a group of ranks communicated much more slowly than its bound.",
     "Run `ringside diagnose` on these hosts, which tells which part is at fault.", withholds_pass},
    {"above_ring_bound", Topic::speed, info, nobody,
     "NCCL used NVLS or a tree, which send less than a ring.", ""},
    {"tree_may_hide_network", Topic::speed, info, nobody,
     "On two nodes a tree needs only half of the adapters.",
     "To judge the network, run with NCCL_ALGO=Ring, or run all_gather."},
    {"bandwidth_ok", Topic::speed, info, nobody, "The bandwidth met its standard.", ""},
    {"latency_ok", Topic::speed, info, nobody, "The latency met its standard.", ""},
    {"limit_met", Topic::speed, info, nobody, "A figure met a limit in your file.", ""},
    {"regression", Topic::comparison, failure, nobody,
     "The set-up changed, or there is a new fault.", "Look first at what differs in the set-up."},
    {"case_unidentified", Topic::comparison, warning, nobody,
     "The logs do not tell their ranks or their collective.",
     "Import the logs again with --ranks and --collective."},
    {"noise_hides_threshold", Topic::comparison, not_checked, nobody,
     "The runs scatter by more than the threshold.",
     "Give more launches for each side, raise --threshold, or leave the noisy cases out with "
     "--filter or --min-bytes.",
     withholds_pass},
    {"cases_missing", Topic::comparison, not_checked, nobody,
     "The new side lacks cases that the old side has.",
     "Run them, or leave them out with --filter or --min-bytes.", withholds_pass},
    {"nothing_compared", Topic::comparison, not_checked, nobody,
     "The two sides ran different cases.", "Run the same command, with as many ranks, for both.",
     withholds_pass},
    {"threshold_only", Topic::comparison, info, nobody,
     "Imported logs have no samples, so the noise is unknown.",
     "Give three launches or more for each side: --old A B C --new D E F."},
    {"drift_assumed", Topic::comparison, info, nobody,
     "Each side has one launch, so the drift between launches is assumed.",
     "Give three launches or more for each side: --old A B C --new D E F."},
    {"log_cut_off", Topic::logs, warning, nobody, "The log ends before the run does.",
     "It crashed or was stopped, or the log was not copied whole."},
    {"log_error", Topic::logs, failure, nobody, "The log holds an error. The message quotes it.",
     ""},
    {"log_rows_unread", Topic::logs, warning, nobody, "Debug lines landed inside rows.",
     "Import the log as it was written. NCCL_DEBUG_FILE keeps debug lines out of the table."},
    {"log_header_repeated", Topic::logs, failure, launch, "Several processes each ran as rank 0.",
     "Build nccl-tests with MPI=1, and give srun --mpi=pmix."},
    {"log_cpu_time", Topic::logs, warning, nobody, "-C 1 printed the CPU's times.",
     "Go by the bandwidths, or run it again without -C."},
    {"collective_unknown", Topic::logs, warning, nobody, "The log is old or partial.",
     "Import it with --collective NAME."},
    {"ranks_unknown", Topic::logs, warning, nobody, "The log is old or partial.",
     "Import it with --ranks N."},
    {"flag_overruled", Topic::logs, warning, nobody, "The log contradicts --collective or --ranks.",
     "Leave the flag out."},
    {"node_failed", Topic::record, failure, hosts,
     "The node hung, crashed or gave wrong data in a step that left no result.",
     "Read its log among the job's output, and its kernel log."},
    {"node_untested", Topic::record, not_checked, nobody,
     "The job ended before the node was cleared.", "Test these nodes again.", withholds_pass},
    {"node_history", Topic::record, info, nobody,
     "A folder holds several results of a node, or only an old one. The latest counts.", ""},
    {"trend_drop", Topic::record, warning, nobody,
     "A host, or the cluster, has been slower since that night.",
     "Its recorded set-up did not change. Run `ringside diagnose` on it."},
    {"unreadable_file", Topic::record, warning, nobody,
     "A result file is damaged or still being copied. It withholds a pass if it may be of the "
     "latest night.",
     "Copy it again, or take it out of the folder.", withholds_pass},
});

}  // namespace catalogue

/// Null for a code that only a later release knows.
constexpr const FindingKind* kind_of(std::string_view code) {
  for (const FindingKind& kind : catalogue::kinds) {
    if (kind.code == code) return &kind;
  }
  return nullptr;
}

/// A kind of finding, named in the source. One that the catalogue lacks does not compile.
struct Code {
  consteval Code(const char* code) : kind(kind_of(code)), severity(kind->severity) {}

  [[nodiscard]] constexpr Code as(Severity lower) const {
    Code lowered = *this;
    lowered.severity = lower;
    return lowered;
  }
  /// A warning, unless the evidence is strong.
  [[nodiscard]] constexpr Code warning_unless(bool is_strong) const {
    return is_strong ? *this : as(Severity::warning);
  }

  const FindingKind* kind;
  Severity severity;
};

/// Sets what a file does not hold, from the finding's code and severity.
inline Finding classified(Finding finding) {
  const FindingKind* const kind = kind_of(finding.code);
  if (kind == nullptr || finding.severity == Severity::info) return finding;
  finding.blames = kind->blames;
  finding.withholds_pass = kind->withholds_pass;
  return finding;
}

/// `details`, with all that follows from `code`. Its advice is the catalogue's unless it has some.
inline Finding finding_of(Code code, Finding details) {
  details.code = code.kind->code;
  details.severity = code.severity;
  if (details.advice.empty()) details.advice = code.kind->fix;
  return classified(std::move(details));
}

}  // namespace ringside
