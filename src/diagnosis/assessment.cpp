#include "diagnosis/assessment.hpp"

#include <utility>

namespace ringside::diagnosis {
namespace {

void hold_flows_to_ceilings(RailAssessment& rail) {
  const Ladder ladder(rail.margin);
  for (std::size_t index = 0; index < rail.samples.size(); ++index) {
    const Flow& flow = rail.rail->flows[index];
    const double ceiling_GBps =
        rail.healthy_GBps * std::min(rail.ports[flow.pair.source].ceiling[outward],
                                     rail.ports[flow.pair.target].ceiling[inward]);
    Sample& sample = rail.samples[index];
    if (ceiling_GBps <= 0) {
      sample.is_explained = true;
      continue;
    }
    sample.share = static_cast<float>(std::min(flow.GBps / ceiling_GBps, 10.0));
    sample.depth = static_cast<std::uint8_t>(ladder.depth_of(sample.share));
  }
}

}  // namespace

Assessment empty_assessment(const Fabric& fabric) {
  Assessment assessment;
  for (const Rail& rail : fabric.rails()) {
    std::vector<int> crowds(fabric.rounds());
    for (const Flow& flow : rail.flows) ++crowds[flow.round];
    assessment.rails.push_back({.rail = &rail,
                                .ports = std::vector<PortState>(rail.ports.size()),
                                .samples = std::vector<Sample>(rail.flows.size()),
                                .crowds = std::move(crowds)});
  }
  return assessment;
}

Assessment assess(const Fabric& fabric, std::optional<double> oversubscription) {
  Assessment assessment = empty_assessment(fabric);
  double ports = 0;
  for (const Rail& rail : fabric.rails()) ports += rail.size();
  find_leaves(fabric, assessment);
  find_scale(assessment);
  find_cohorts(fabric, assessment);
  for (RailAssessment& rail : assessment.rails) hold_flows_to_ceilings(rail);

  const double crossing_share = 1 / oversubscription.value_or(1);
  for (RailAssessment& rail : assessment.rails) find_narrow_uplinks(crossing_share, rail);
  find_uplinks_behind_peers(assessment);
  for (RailAssessment& rail : assessment.rails) {
    if (rail.healthy_GBps <= 0) continue;
    find_port_faults(evidence_to_convict(2 * ports), crossing_share, rail);
    find_crossing(rail);
    find_link_faults(evidence_to_convict(8 * ports), rail);
    excuse_ports_behind_cables(rail);
    if (fabric.lacks_counters()) excuse_ends_of_streams(rail);
  }
  return assessment;
}

}  // namespace ringside::diagnosis
