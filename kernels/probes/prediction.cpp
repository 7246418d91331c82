#include "kernels/probes/prediction.hpp"

#include <algorithm>

#include "kernels/probes/cost_model.hpp"
#include "kernels/probes/residency.hpp"

namespace ringside::probes {
namespace {

/// What the time should be proportional to.
std::optional<double> effort(const Measured& measured) {
  const Probe& probe = measured.probe;
  if (std::holds_alternative<VectorAdd>(probe) || std::holds_alternative<Access>(probe)) {
    return cost_of(probe).bytes_moved;
  }
  if (const auto* banks = std::get_if<BankConflicts>(&probe)) {
    return bank_conflict_ways(banks->pitch);
  }
  if (const auto* branches = std::get_if<Divergence>(&probe)) {
    return branches->within_warps ? branches->paths : 1;
  }
  if (const auto in_flight = measured.measurement.metric(bytes_in_flight)) return 1 / *in_flight;
  return std::nullopt;
}

}  // namespace

std::optional<double> predicted_speedup(const Measured& own, const Measured& baseline) {
  const std::optional<double> own_effort = effort(own);
  const std::optional<double> baseline_effort = effort(baseline);
  if (!own_effort || !baseline_effort) return std::nullopt;
  const double speedup = *baseline_effort / *own_effort;
  if (!std::holds_alternative<Occupancy>(own.probe) || !own.measurement.bound_us) return speedup;
  // More bytes in flight shorten the wait for memory's latency, but not the time that it is busy.
  const double busy_us = *own.measurement.bound_us;
  const double waiting_us = std::max(baseline.measurement.time_us - busy_us, 0.0);
  return baseline.measurement.time_us / (busy_us + waiting_us / speedup);
}

}  // namespace ringside::probes
