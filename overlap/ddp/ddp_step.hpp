#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "harness/collective_engine.hpp"
#include "harness/optimizer.hpp"
#include "overlap/ddp/model.hpp"

namespace ringside::overlap {

/// The parts of the step that come from other families.
struct DdpParts {
  EngineFactory engines;
  Optimizer optimizer;
};

struct DdpSpec {
  Model model;
  std::uint64_t bucket_bytes = 0;
  std::string collective;  ///< The engine's name.
  /// Whether a bucket leaves as soon as it is full, rather than after the backward pass.
  bool overlaps = true;
  /// Reduce-scatter, an update of this rank's shards, and all-gather, in place of all-reduce.
  bool is_sharded = false;
  bool computes = true;  ///< If not, the gradients are made off the clock, and nothing is updated.
  bool communicates = true;  ///< If not, each rank uses its own gradients.
};

/// How long these stages were busy in the iteration that gave the timeline.
inline constexpr const char* backward_busy_metric = "backward_busy_us";
inline constexpr const char* communication_busy_metric = "communication_busy_us";

/// One data-parallel step in mixed precision: Bf16 weights and activations, with float gradients,
/// master weights and moments. Collective; throws CaseUnavailable on all ranks alike.
std::unique_ptr<Workload> make_ddp_step(Job& job, const DdpSpec& spec, const DdpParts& parts);

}  // namespace ringside::overlap
