// What is left when ports and uplinks have explained their share: single pairs, and latency.

#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "diagnosis/assessment.hpp"

namespace ringside::diagnosis {
namespace {

constexpr double slow_latency_factor = 3;
constexpr std::size_t least_latencies = 6;

/// Collisions slow pairs by the thousand, so only the slowest are looked at.
std::vector<Pair> slowest_pairs(const RailAssessment& rail, double crossing_share) {
  std::vector<std::pair<double, Pair>> slow;
  for (int index = 0; index < std::ssize(rail.samples); ++index) {
    const Sample& sample = rail.samples[index];
    const Flow& flow = rail.rail->flows[index];
    if (sample.depth <= 1 || flow.purpose != Flow::Purpose::survey || !rail.is_open(index))
      continue;
    const double share = sample.share / (sample.setting == crossing ? crossing_share : 1);
    if (share < slow_path_share) slow.emplace_back(share, flow.pair);
  }
  const auto kept = std::min<std::ptrdiff_t>(std::ssize(slow), 256);
  std::ranges::partial_sort(slow, slow.begin() + kept);
  std::vector<Pair> pairs;
  std::set<Pair> seen;
  for (const auto& [share, pair] : std::span(slow).first(kept)) {
    if (seen.insert(pair).second) pairs.push_back(pair);
  }
  return pairs;
}

struct PairHistory {
  double best_in_survey = 0;
  double best = 0;
  int least_depth = depths;
  std::array<Tally, settings> tallies{};
  int lone_retests = 0;  ///< With at most one other flow on the rail.
};

PairHistory pair_history(const RailAssessment& rail, Pair pair) {
  PairHistory history;
  for (const int index : rail.rail->ports[pair.source].flows[outward]) {
    const Flow& flow = rail.rail->flows[index];
    const Sample& sample = rail.samples[index];
    if (flow.pair != pair || sample.is_explained) continue;
    history.best = std::max<double>(history.best, sample.share);
    history.least_depth = std::min<int>(history.least_depth, sample.depth);
    history.tallies[sample.setting].add(sample.depth);
    if (sample.setting != sparse) {
      history.best_in_survey = std::max<double>(history.best_in_survey, sample.share);
    } else if (rail.crowds[flow.round] <= 2) {
      ++history.lone_retests;
    }
  }
  return history;
}

double evidence_against(const PairHistory& history, std::array<Tally, settings> peers) {
  const int step = history.least_depth - 1;
  std::array<Trials, settings> trials;
  for (int setting = 0; setting < settings; ++setting) {
    peers[setting] -= history.tallies[setting];
    const int flows = history.tallies[setting].all[step];
    trials[setting] = {flows, flows, peers[setting].chance(step)};
  }
  trials[sparse].chance = std::min(trials[sparse].chance, trials[nearby].chance);
  return evidence_of(trials);
}

/// Slow pairs that mostly share a leaf name that leaf.
void merge_links_by_leaf(RailAssessment& rail) {
  for (const Group& group : rail.groups) {
    if (group.size() + 2 > rail.size() || rail.leaves[group.ports.front()] < 0) continue;
    const auto crosses = [&](const LinkFault& link) {
      return link.is_convicted && group.holds(link.pair.source) != group.holds(link.pair.target);
    };
    if (std::ranges::count_if(rail.links, crosses) < 3) continue;
    std::array<bool, 2> named{};
    for (const LinkFault& link : rail.links) {
      const Way way = group.holds(link.pair.source) ? outward : inward;
      if (!crosses(link) || std::exchange(named[way], true)) continue;
      rail.uplinks.push_back({.group = group,
                              .way = way,
                              .is_one_cable = true,
                              .is_convicted = true,
                              .share = link.share,
                              .example = link.pair});
    }
    std::erase_if(rail.links, [&](const LinkFault& link) {
      return group.holds(link.pair.source) != group.holds(link.pair.target);
    });
  }
}

/// A flow between leaves is read as nearby if it cannot collide, but it still takes longer.
Setting distance_of(const RailAssessment& rail, int flow) {
  const Pair pair = rail.rail->flows[flow].pair;
  const Setting setting = rail.samples[flow].setting;
  const bool has_leaf = rail.leaves[pair.source] >= 0 || rail.leaves[pair.target] >= 0;
  return setting == nearby && has_leaf && !rail.share_leaf(pair) ? crossing : setting;
}

/// By Way, then by port: the latency that it has at least, in flows of `setting` or in all. It is 0
/// with too few of them.
std::array<std::vector<double>, 2> latency_floors(const RailAssessment& rail,
                                                  std::optional<Setting> setting) {
  std::array<std::vector<double>, 2> floors_us;
  for (const Way way : both_ways) {
    for (const Port& port : rail.rail->ports) {
      double least_us = std::numeric_limits<double>::infinity();
      std::size_t count = 0;
      for (const int index : port.flows[way]) {
        const double latency_us = rail.rail->flows[index].latency_us;
        if (latency_us <= 0 || (setting && distance_of(rail, index) != setting)) continue;
        ++count;
        least_us = std::min(least_us, latency_us);
      }
      const bool is_enough = count >= (setting == crossing ? 1 : least_latencies);
      floors_us[way].push_back(is_enough ? least_us : 0);
    }
  }
  return floors_us;
}

/// The median floor of the ports of each kind.
std::map<int, double> usual_floors(const RailAssessment& rail,
                                   const std::array<std::vector<double>, 2>& floors_us) {
  std::map<int, std::vector<double>> by_kind;
  for (const Way way : both_ways) {
    for (int port = 0; port < rail.size(); ++port) {
      const double floor_us = floors_us[way][port];
      if (floor_us > 0) by_kind[rail.rail->ports[port].kind].push_back(floor_us);
    }
  }
  std::map<int, double> usual_us;
  for (const auto& [kind, values] : by_kind) usual_us[kind] = value_at_share(values, 0.5);
  return usual_us;
}

/// On busy hosts most probes wait for a CPU, and a healthy port may never have a lucky one. So its
/// probes must be too many for chance, given how often the other ports' took as long.
bool is_beyond_chance(const RailAssessment& rail, const LatencyFault& fault) {
  constexpr double to_convict = 18;
  const int port = fault.group.ports.front();
  Trials others;
  int own = 0;
  for (const Flow& flow : rail.rail->flows) {
    if (flow.latency_us <= 0) continue;
    if (flow.pair.source != port && flow.pair.target != port) {
      ++others.all;
      others.slow += flow.latency_us >= fault.latency_us ? 1 : 0;
    } else if (fault.direction !=
               (flow.pair.source == port ? Direction::receive : Direction::send)) {
      ++own;
    }
  }
  return own * std::log((others.all + 1.0) / (others.slow + 1)) >= to_convict;
}

/// Ports with high latency that share a leaf, are neighbours, or are very many, share a cause.
std::vector<LatencyFault> merged_latency_faults(const RailAssessment& rail,
                                                const std::vector<LatencyFault>& faults) {
  std::vector<LatencyFault> merged;
  const bool are_many = std::ssize(faults) >= std::clamp(rail.size() / 10, 3, 8);
  for (const LatencyFault& fault : faults) {
    const int port = fault.group.ports.front();
    const int last = merged.empty() ? 0 : merged.back().group.ports.back();
    if (!merged.empty() && (are_many || port - last <= 1 || rail.share_leaf({last, port}))) {
      merged.back().group.ports.push_back(port);
    } else {
      merged.push_back(fault);
    }
  }
  // Two are as likely faults of their own.
  std::vector<LatencyFault> kept;
  for (LatencyFault& fault : merged) {
    const auto leaf = std::ranges::find(rail.groups, fault.group.ports, &Group::ports);
    if (leaf != rail.groups.end() && !leaf->name.empty()) fault.group = *leaf;
    if (fault.group.size() != 2 || !fault.group.name.empty()) {
      kept.push_back(fault);
      continue;
    }
    std::ranges::copy_if(faults, std::back_inserter(kept), [&](const LatencyFault& one) {
      return fault.group.holds(one.group.ports.front());
    });
  }
  return kept;
}

/// Leaves whose ports are quick among themselves, but never when they cross the switches. An uplink
/// that is too narrow has queues, and is named for its rate.
void add_uplink_latency_faults(const RailAssessment& rail,
                               const std::array<std::vector<double>, 2>& far_us,
                               std::vector<LatencyFault>& faults) {
  const auto floors_among = [&](const auto& ports) {
    std::vector<double> floors_us;
    for (const int port : ports) {
      for (const Way way : both_ways) {
        if (far_us[way][port] > 0) floors_us.push_back(far_us[way][port]);
      }
    }
    return floors_us;
  };
  std::vector<int> all(rail.size());
  std::iota(all.begin(), all.end(), 0);
  const double peers_us = value_at_share(floors_among(all), 2.0 / 3);
  for (const Group& group : rail.groups) {
    const auto is_within = [&](const auto& fault) {
      return group.holds(fault.group.ports.front());
    };
    if (!rail.share_leaf({group.ports.front(), group.ports.back()}) ||
        std::ranges::any_of(faults, is_within) || std::ranges::any_of(rail.uplinks, is_within)) {
      continue;
    }
    const std::vector<double> floors_us = floors_among(group.ports);
    const double floor_us = value_at_share(floors_us, 0);
    if (floors_us.size() < least_latencies || floor_us <= slow_latency_factor * peers_us) continue;
    const int outsider = group.holds(0) ? rail.size() - 1 : 0;
    faults.push_back({group, Direction::both, floor_us, peers_us, {group.ports.front(), outsider}});
  }
}

}  // namespace

void find_link_faults(double to_convict, RailAssessment& rail) {
  const bool is_narrow = rail.crossing && rail.crossing->is_even;
  const double crossing_share = is_narrow ? std::min(rail.crossing->mean_share, 1.0) : 1;
  std::array<Tally, settings> peers{};
  for (int index = 0; index < std::ssize(rail.samples); ++index) {
    if (rail.is_open(index)) peers[rail.samples[index].setting].add(rail.samples[index].depth);
  }
  std::vector<bool> flaps(rail.size());
  for (const PortFault& fault : rail.port_faults) {
    flaps[fault.port] =
        flaps[fault.port] || (fault.flaps && fault.state != PortFault::State::watched);
  }
  int room = 8 + rail.size() / 128;
  for (const Pair pair : slowest_pairs(rail, crossing_share)) {
    if (flaps[pair.source] || flaps[pair.target]) continue;
    const PairHistory history = pair_history(rail, pair);
    const double expected_share = rail.share_leaf(pair) ? 1 : crossing_share;
    const double least_share = std::min(slow_path_share, 1 - 2 * rail.margin) * expected_share;
    // A pair that a retest cleared keeps its place, or the retests would never end.
    if (history.best_in_survey >= least_share || (room-- <= 0 && history.best > 0)) continue;
    if (history.best >= least_share || history.least_depth == 0) continue;
    const int retests = history.tallies[sparse].all[0];
    const bool convicts = history.best == 0 ? retests >= 1 && room > -64
                                            : history.lone_retests >= retests_to_blame &&
                                                  evidence_against(history, peers) >= to_convict;
    rail.links.push_back({pair, history.best, expected_share, retests, convicts});
  }
  merge_links_by_leaf(rail);
}

/// A port is held to its peers below a leaf if it has met enough there, and else to the latency
/// across the switches, which no distance exceeds by much.
std::vector<LatencyFault> latency_faults(const RailAssessment& rail) {
  if (rail.size() < 3) return {};
  std::vector<LatencyFault> faults;
  const auto near_us = latency_floors(rail, nearby);
  const auto any_us = latency_floors(rail, std::nullopt);
  std::map<int, double> usual_near_us = usual_floors(rail, near_us);
  std::map<int, double> usual_any_us = usual_floors(rail, any_us);
  const auto far_us = latency_floors(rail, crossing);
  std::map<int, double> usual_far_us = usual_floors(rail, far_us);
  for (int port = 0; port < rail.size(); ++port) {
    const Port& own = rail.rail->ports[port];
    std::optional<LatencyFault> fault;
    for (const Way way : both_ways) {
      const bool is_near = rail.leaves[port] >= 0 && near_us[way][port] > 0;
      const double peers_us = is_near ? usual_near_us[own.kind]
                                      : std::max(usual_any_us[own.kind], usual_far_us[own.kind]);
      // Its one neighbour below a leaf may be the slow one: then it is fast with others.
      const double floor_us = any_us[way][port];
      const double least_us =
          std::max(slow_latency_factor * peers_us, 1.3 * usual_far_us[own.kind]);
      if (floor_us <= least_us || rail.ports[port].others_GBps > 0) continue;
      fault = {{"", {port}},
               fault            ? Direction::both
               : way == outward ? Direction::send
                                : Direction::receive,
               fault ? std::min(fault->latency_us, floor_us) : floor_us,
               peers_us,
               rail.rail->flows[own.flows[way].front()].pair};
    }
    if (fault && is_beyond_chance(rail, *fault)) faults.push_back(*fault);
  }
  faults = merged_latency_faults(rail, faults);
  add_uplink_latency_faults(rail, far_us, faults);
  return faults;
}

}  // namespace ringside::diagnosis
