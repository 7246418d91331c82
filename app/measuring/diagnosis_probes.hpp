#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/job.hpp"
#include "results/judge/standard.hpp"

namespace ringside::app {

// The measuring half of `diagnose`. Each function is collective, and adds to the job's record.

struct NetworkProbing {
  std::optional<int> rails;   ///< Overrides how many ranks of each host take part.
  std::optional<int> rounds;  ///< A watch needs them given.
  std::string sysfs_root;
};

/// Probes the links between hosts: through NCCL with GPUs, each rank pinned to its adapter, and
/// through MPI without. It must come before any other use of NCCL, which reads its settings once.
/// Only rank 0's `standard` counts.
void probe_between_hosts(Job& job, const judge::Standard& standard, const NetworkProbing& probing);

/// The same probes, spread over a soak, and without the pin, which would change its collective.
/// Calling and destroying the result are collective. It takes the share of the soak that is over,
/// and runs the rounds that are due.
std::function<void(double)> network_watch(Job& job, const judge::Standard& standard,
                                          const NetworkProbing& probing);

/// Probes every ordered pair of ranks inside each host.
void probe_inside_hosts(Job& job);

/// Probes NVLink between the hosts of a rack, if it joins any.
void probe_between_trays(Job& job);

/// Times each GPU's memory, tensor cores and launches, and again if one trails.
void probe_gpus(Job& job);

}  // namespace ringside::app
