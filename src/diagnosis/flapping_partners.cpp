#include "diagnosis/flapping_partners.hpp"

#include <map>

namespace ringside::diagnosis {
namespace {

using ByPartner = std::map<int, Trials>;

void add_trials(Trials part, Trials& sum) {
  sum.all += part.all;
  sum.slow += part.slow;
}

/// By partner, without the flows that crossed the switches in a crowd.
ByPartner trials_by_partner(const PortEvidence& evidence, const RailAssessment& rail,
                            const Weighed& found) {
  ByPartner by_partner;
  for (const Way way : both_ways) {
    if (!found.fault.ways[way]) continue;
    for (const int index : evidence.flows_of(found.fault.port, way)) {
      const Sample& sample = rail.samples[index];
      if (sample.setting == crossing || !evidence.counts(index, found.fault, way)) continue;
      add_trials({1, sample.depth > found.step ? 1 : 0},
                 by_partner[evidence.flow(index).pair.end(opposite(way))]);
    }
  }
  return by_partner;
}

bool is_steady_with_others(const PortEvidence& evidence, const RailAssessment& rail,
                           const Weighed& found, int partner) {
  Trials trials;
  for (const Way way : both_ways) {
    if (!found.fault.ways[opposite(way)]) continue;
    for (const int index : evidence.flows_of(partner, way)) {
      const Pair pair = evidence.flow(index).pair;
      const Sample& sample = rail.samples[index];
      if (sample.setting == crossing || pair.end(opposite(way)) == found.fault.port ||
          !rail.has_good_ends(pair)) {
        continue;
      }
      add_trials({1, sample.depth > found.step ? 1 : 0}, trials);
    }
  }
  return trials.all >= 4 && trials.slow < 1.5 * least_flapping_share * trials.all;
}

Trials total_of(const ByPartner& by_partner) {
  Trials total;
  for (const auto& [partner, trials] : by_partner) add_trials(trials, total);
  return total;
}

/// Of the partners with which it must be slow and has not been, the one that it met least.
std::optional<int> wanted_partner(const RailAssessment& rail, int port,
                                  const ByPartner& by_partner) {
  const Trials total = total_of(by_partner);
  const auto is_slow_enough = [&](Trials part, int least) {
    return part.slow >= least && 3 * part.slow * total.all >= total.slow * part.all;
  };
  ByPartner wanted;
  if (rail.leaves[port] < 0) {
    wanted = by_partner;
    std::erase_if(wanted, [&](const auto& one) { return is_slow_enough(one.second, 1); });
  } else {
    ByPartner strangers;
    for (int other = 0; other < rail.size(); ++other) {
      if (other == port) continue;
      (rail.share_leaf({port, other}) ? wanted : strangers)[other] =
          by_partner.contains(other) ? by_partner.at(other) : Trials{};
    }
    if (is_slow_enough(total_of(wanted), 2)) {
      // Two mates may both flap, and cannot slow it with a stranger.
      const bool needs_stranger =
          wanted.size() == 2 && rail.uplinks.empty() && !is_slow_enough(total_of(strangers), 1);
      wanted = needs_stranger ? strangers : ByPartner{};
    }
  }
  if (wanted.empty()) return std::nullopt;
  return std::ranges::min_element(wanted, {}, [](const auto& one) { return one.second.all; })
      ->first;
}

}  // namespace

PartnersWord ask_partners(const PortEvidence& evidence, const RailAssessment& rail,
                          const Weighed& found) {
  ByPartner by_partner = trials_by_partner(evidence, rail, found);
  const std::optional<int> wanted = wanted_partner(rail, found.fault.port, by_partner);
  std::erase_if(by_partner, [&](const auto& one) {
    return !is_steady_with_others(evidence, rail, found, one.first);
  });
  const Trials total = total_of(by_partner);
  const auto stands_without = [&](const auto& one) {
    const int slow = total.slow - one.second.slow;
    return slow >= 3 && slow >= least_flapping_share * (total.all - one.second.all);
  };
  return {!wanted && !by_partner.empty() && std::ranges::all_of(by_partner, stands_without),
          wanted};
}

}  // namespace ringside::diagnosis
