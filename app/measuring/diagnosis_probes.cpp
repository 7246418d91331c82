#include "app/measuring/diagnosis_probes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "app/measuring/round_conductor.hpp"
#include "collectives/engines/nccl/settings.hpp"
#include "collectives/links/probe.hpp"
#include "core/catalogue.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/inside.hpp"
#include "diagnosis/pinning.hpp"
#include "diagnosis/trays.hpp"
#include "harness/bench.hpp"
#include "kernels/probes/cases.hpp"
#include "mpi/cut_paths.hpp"
#include "results/judge/gpus.hpp"

namespace ringside::app {
namespace {

/// Collective: makes each rank's NCCL use the rails of its GPU, unless the user has turned RDMA
/// off. Gives them by rank on rank 0, with "" for a rank left alone.
std::vector<std::string> pin_to_adapters(const Job& job) {
  const Communicator& world = job.world();
  std::vector<std::string> rails;
  job.record([&](const Run& run) { rails = diagnosis::rails_of_ranks(run); });
  std::string own = scatter_ports(world, rails);
  collectives::apply_nccl_conf();
  if (environment_value("NCCL_IB_DISABLE").value_or("0") != "0") own.clear();
  for (const diagnosis::NcclSetting& setting :
       diagnosis::nccl_settings(job.rank(), own, world.any(!own.empty()))) {
    setenv(setting.name.c_str(), setting.value.c_str(), setting.yields_to_user ? 0 : 1);
  }
  std::vector<std::string> adapters = world.gather_text(own);
  job.record([&](Run& run) { diagnosis::record_probed_adapters(adapters, run); });
  return adapters;
}

collectives::LinkTransport network_transport(const Job& job) {
  return job.backend() == Backend::cuda ? collectives::LinkTransport::nccl
                                        : collectives::LinkTransport::mpi;
}

/// On rank 0.
diagnosis::Fabric fabric_of(const Job& job, const std::vector<std::string>& adapters,
                            std::optional<int> rails, const diagnosis::Topology& topology) {
  std::optional<diagnosis::Fabric> fabric;
  job.record([&](const Run& run) {
    fabric.emplace(run, diagnosis::choose_ports(run.placement, adapters, rails), topology);
  });
  return std::move(*fabric);
}

/// A cut path that the plan never came to would otherwise go unnamed.
void note_unprobed_cut_paths(Run& run) {
  for (const CutPath path : cut_paths()) {
    const std::vector ends{run.placement[path[0]].host, run.placement[path[1]].host};
    const auto joins_them = [&](const LinkProbe& probe) {
      return probe.purpose == diagnosis::purpose::survey &&
             std::minmax(ends[0], ends[1]) == std::minmax(run.placement[probe.source_rank].host,
                                                          run.placement[probe.target_rank].host);
    };
    if (std::ranges::any_of(run.links, joins_them)) continue;
    run.findings.push_back(finding_of(
        "path_unreachable",
        {.message = fmt::format("No heartbeat passes between {} and {}, though others hear both.",
                                ends[0], ends[1]),
         .hosts = ends}));
  }
}

}  // namespace

void probe_between_hosts(Job& job, const judge::Standard& standard, const NetworkProbing& probing) {
  const std::vector<RankPlace>& placement = job.placement();
  const auto is_here = [&](const RankPlace& place) { return place.host == job.place().host; };
  if (std::ranges::all_of(placement, is_here)) return;

  const bool has_gpus = job.backend() == Backend::cuda;
  const std::vector<std::string> adapters =
      has_gpus ? pin_to_adapters(job) : std::vector<std::string>(placement.size());
  RoundConductor conductor(job, network_transport(job), "probing between hosts");
  conductor.watch_traffic(probing.sysfs_root, adapters);
  conductor.conduct([&](const diagnosis::RoundRunner& run) {
    diagnosis::probe_network(fabric_of(job, adapters, probing.rails, standard.topology),
                             standard.oversubscription, run, probing.rounds);
  });
  job.record(note_unprobed_cut_paths);
}

std::function<void(double)> network_watch(Job& job, const judge::Standard& standard,
                                          const NetworkProbing& probing) {
  const auto is_here = [&](const RankPlace& place) { return place.host == job.place().host; };
  const int rounds = probing.rounds.value_or(0);
  if (rounds == 0 || std::ranges::all_of(job.placement(), is_here)) return [](double) {};
  struct Watch {
    RoundConductor conductor;
    std::optional<diagnosis::NetworkPlan> plan;  ///< On rank 0.
    int rounds = 0;
    bool can_run = true;
  };
  const auto watch =
      std::make_shared<Watch>(Watch{{job, network_transport(job), "soak: probing between hosts"}});
  std::vector<std::string> adapters(job.placement().size());
  job.record([&](const Run& run) {
    if (run.on_gpus()) adapters = diagnosis::rails_of_ranks(run);
  });
  watch->conductor.keep_quiet();
  watch->conductor.watch_traffic(probing.sysfs_root, adapters);
  if (job.world().is_root()) {
    watch->plan.emplace(fabric_of(job, adapters, probing.rails, standard.topology),
                        standard.oversubscription, rounds, true);
  }
  return [watch, &job, rounds](double share_done) {
    const auto run_due_rounds = [&](const diagnosis::RoundRunner& run) {
      while (watch->rounds < share_done * rounds && watch->plan->advance(run)) ++watch->rounds;
    };
    watch->can_run = watch->can_run && watch->conductor.conduct(run_due_rounds);
    job.progress().enter("soak");
  };
}

void probe_inside_hosts(Job& job) {
  const bool has_gpus = job.backend() == Backend::cuda;
  RoundConductor(job,
                 has_gpus ? collectives::LinkTransport::peer_copy : collectives::LinkTransport::mpi,
                 "probing inside hosts")
      .conduct([&](const diagnosis::RoundRunner& run) {
        diagnosis::probe_inside(job.placement(), has_gpus && !job.shared_gpu(), run);
      });
}

void probe_between_trays(Job& job) {
  if (job.backend() != Backend::cuda || job.shared_gpu()) return;
  std::vector<diagnosis::Round> rounds;
  job.record([&](const Run& run) { rounds = diagnosis::tray_rounds(run); });
  RoundConductor(job, collectives::LinkTransport::tray, "probing NVLink between trays")
      .conduct([&](const diagnosis::RoundRunner& run) {
        for (const diagnosis::Round& round : rounds) run(round, GiB);
      });
}

void probe_gpus(Job& job) {
  if (job.backend() != Backend::cuda || job.shared_gpu()) return;
  job.say("probing GPUs");
  const std::vector<Case> cases = probes::health_cases(job.plan(Suite::quick));
  Bench bench(job, {.warm_ups = 2, .most_samples = 15, .least_samples = 5, .budget_s = 0.3});
  const auto measure_all = [&] {
    for (const Case& probe : cases) bench.measure(probe);
  };
  measure_all();
  bool one_trails = false;
  job.record([&](const Run& run) { one_trails = !judge::trailing_gpus(run).empty(); });
  if (!job.world().broadcast(one_trails)) return;
  // A GPU is named only if most of its probes agree, so the retests outvote a disturbed first.
  job.say("probing GPUs: retest");
  for (int retest = 0; retest < diagnosis::retests_to_blame; ++retest) measure_all();
}

}  // namespace ringside::app
