#include "diagnosis/passages.hpp"

#include <cmath>

namespace ringside::diagnosis {

std::vector<Passage> passages_of(const RailAssessment& rail, const Group& group, Way way,
                                 double fast_share) {
  std::vector<Passage> by_round;
  for (const int port : group.ports) {
    const bool has_leaf = rail.leaves[port] >= 0;
    for (const int index : rail.rail->ports[port].flows[way]) {
      const Sample& sample = rail.samples[index];
      if (sample.setting == sparse || (sample.setting == nearby && has_leaf)) continue;
      const Flow& flow = rail.rail->flows[index];
      if (group.holds(flow.pair.end(opposite(way))) || !rail.is_open(index)) {
        continue;
      }
      if (flow.round >= std::ssize(by_round)) by_round.resize(flow.round + 1);
      Passage& passage = by_round[flow.round];
      if (passage.flows++ == 0 || sample.share < passage.worst) {
        passage.worst = sample.share;
        passage.worst_flow = index;
      }
      passage.sum += sample.share;
      passage.fast += sample.share >= fast_share ? 1 : 0;
      if (std::min(rail.ports[flow.pair.source].ceiling[outward],
                   rail.ports[flow.pair.target].ceiling[inward]) < slow_path_share) {
        ++passage.gentle;
      }
      passage.is_load = flow.purpose == Flow::Purpose::load;
    }
  }
  std::erase_if(by_round, [](const Passage& passage) { return passage.flows == 0; });
  return by_round;
}

bool has_outside(const RailAssessment& rail, const Group& group) {
  return group.size() + 2 <= rail.size();
}

bool may_have_collided(const RailAssessment& rail, double share) {
  return rail.is_small() && std::abs(share - 0.5) <= rail.margin / 2;
}

bool is_superseded(const RailAssessment& rail, const Group& group, Way way) {
  return group.is_guess && std::ranges::any_of(rail.uplinks, [&](const UplinkFault& fault) {
           return fault.way == way && (fault.group.holds(group.ports.front()) ||
                                       group.holds(fault.group.ports.front()));
         });
}

void convict_uplink(UplinkFault fault, double below_share, RailAssessment& rail) {
  for (const int port : fault.group.ports) {
    for (const int index : rail.rail->ports[port].flows[fault.way]) {
      const int partner = rail.rail->flows[index].pair.end(opposite(fault.way));
      Sample& sample = rail.samples[index];
      if (!fault.group.holds(partner) && sample.share < below_share) sample.is_explained = true;
    }
  }
  fault.is_convicted = true;
  rail.uplinks.push_back(std::move(fault));
}

}  // namespace ringside::diagnosis
