#include <algorithm>
#include <map>

#include "core/statistics.hpp"
#include "core/units.hpp"
#include "results/check/assessment.hpp"
#include "results/model/layout.hpp"

namespace ringside {
namespace {

constexpr double gpu_tolerance = 0.1;
constexpr double host_tolerance = 0.25;
constexpr double latency_tolerance = 1;

/// One sweep in all the known-good runs that are shaped like the judged one.
struct GoodFigures {
  std::map<std::uint64_t, std::vector<double>> times_us_by_bytes;
  std::vector<double> latencies_us;
};

bool has_same_shape(const Run& good, const Run& run) {
  const auto nodes = [](const Run& of) { return layout_of(of).value_or(Layout{}).nodes; };
  const bool both_placed = !good.placement.empty() && !run.placement.empty();
  return good.ranks == run.ranks && good.backend == run.backend &&
         (!both_placed || nodes(good) == nodes(run));
}

std::map<CaseId, GoodFigures> good_figures(const std::vector<Run>& known_good, const Run& run) {
  std::map<CaseId, GoodFigures> figures;
  for (const Run& good : known_good) {
    if (!has_same_shape(good, run)) continue;
    for (const Sweep& sweep : Assessment(good).sweeps) {
      GoodFigures& of_sweep = figures[sweep.id];
      for (const SweepPoint& point : sweep.points) {
        of_sweep.times_us_by_bytes[point.bytes].push_back(point.time_us);
      }
      if (const auto latency_us = small_message_us(sweep)) {
        of_sweep.latencies_us.push_back(*latency_us);
      }
    }
  }
  return figures;
}

}  // namespace

void check_known_good(Assessment& assessment, const Expectation& expectation) {
  const std::map<CaseId, GoodFigures> figures =
      good_figures(expectation.known_good, assessment.run);
  const bool on_host = assessment.run.backend == "host";
  const std::string origin = "the known-good " + expectation.name;
  for (const Sweep& sweep : assessment.sweeps) {
    const auto found = figures.find(sweep.id);
    if (found == figures.end()) {
      assessment.leave_unjudged(
          sweep, origin + " lacks it with these ranks, nodes and timing",
          "Make the known-good result with the same command, on as many nodes.");
      continue;
    }
    const GoodFigures& good = found->second;
    if (!good.latencies_us.empty()) {
      // On CPUs, latency follows whatever else the node is doing.
      assessment.judge_latency(sweep, {median(good.latencies_us), latency_tolerance, origin},
                               on_host ? Severity::warning : Severity::failure);
    }
    const auto largest = std::find_if(
        sweep.points.rbegin(), sweep.points.rend(),
        [&](const SweepPoint& point) { return good.times_us_by_bytes.contains(point.bytes); });
    if (largest == sweep.points.rend() || largest->bytes < MiB) {
      assessment.leave_unjudged(sweep, origin + " shares no size of 1 MiB or more with it",
                                "Sweep the same sizes in both.");
      continue;
    }
    const SweepPoint then{largest->bytes, median(good.times_us_by_bytes.at(largest->bytes)), {}};
    assessment.judge_bandwidth(
        sweep, *largest,
        {sweep.bandwidth_GBps(then),
         expectation.tolerance.value_or(on_host ? host_tolerance : gpu_tolerance), origin,
         "`ringside compare` lists what differs in the set-up. " +
             assessment.slow_collective_advice()});
    assessment.expectation_applied = true;
  }
}

}  // namespace ringside
