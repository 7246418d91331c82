#include <cstdlib>
#include <functional>
#include <set>
#include <tuple>

#include "diagnosis/pairings.hpp"

namespace ringside::diagnosis {
namespace {

constexpr int most_link_retests = 8;

/// The closest port in the rail's order, and so most likely on the same switch, that `suits`.
std::optional<int> nearest(int ports, int port, const std::function<bool(int)>& suits) {
  for (int distance = 1; distance < ports; ++distance) {
    for (const int other : {port - distance, port + distance}) {
      if (other >= 0 && other < ports && suits(other)) return other;
    }
  }
  return std::nullopt;
}

}  // namespace

RetestPlanner::RetestPlanner(const RailAssessment& rail, std::mt19937_64& random)
    : rail_(&rail), random_(&random), is_suspect_(rail.size()) {
  for (const PortFault& fault : rail.port_faults) {
    if (fault.wants_retest) sides_.push_back({&fault});
    if (!fault.flaps || fault.evidence > 4) is_suspect_[fault.port] = true;
  }
  std::ranges::copy_if(rail.links, std::back_inserter(links_), [](const LinkFault& link) {
    return link.retests < (link.is_convicted ? retests_to_blame : most_link_retests);
  });
}

bool RetestPlanner::wants_load() const {
  return !std::ranges::all_of(rail_->uplinks, &UplinkFault::is_convicted);
}

bool RetestPlanner::wants_retests() const { return !sides_.empty() || !links_.empty(); }

/// So few flows seldom collide.
int RetestPlanner::room() const { return std::max(rail_->size() / 8, 1); }

void RetestPlanner::start_round() {
  is_taken_.assign(rail_->size(), false);
  earlier_pairs_.insert(earlier_pairs_.end(), pairs_.begin(), pairs_.end());
  std::ranges::sort(earlier_pairs_);
  pairs_.clear();
}

void RetestPlanner::add(Pair pair) {
  is_taken_[pair.source] = is_taken_[pair.target] = true;
  pairs_.push_back(pair);
}

Pairing RetestPlanner::load() {
  start_round();
  std::vector<const UplinkFault*> doubted;
  for (const UplinkFault& fault : rail_->uplinks) {
    if (!fault.is_convicted) doubted.push_back(&fault);
  }
  std::ranges::shuffle(doubted, *random_);
  for (const UplinkFault* fault : doubted) {
    const std::vector<int>& ports = fault->group.ports;
    if (std::ranges::any_of(ports, [&](int port) { return is_taken_[port]; })) continue;
    std::vector<int> others;
    for (int port = 0; port < rail_->size(); ++port) {
      if (!is_taken_[port] && !fault->group.holds(port) &&
          !rail_->is_low(port, opposite(fault->way))) {
        others.push_back(port);
      }
    }
    // Partners all over the rail, so that no other uplink is loaded as much as this one.
    std::ranges::shuffle(others, *random_);
    for (std::size_t at = 0; at < std::min(ports.size(), others.size()); ++at) {
      add(Pair::between(ports[at], fault->way, others[at]));
    }
    if (4 * std::ssize(pairs_) > rail_->size() / 2) break;
  }
  return pairs_;
}

int RetestPlanner::meetings(int port, Way way, int partner) const {
  const Pair pair = Pair::between(port, way, partner);
  const auto is_retest = [&](int index) {
    return rail_->samples[index].setting == sparse && rail_->rail->flows[index].pair == pair;
  };
  return static_cast<int>(std::ranges::count_if(rail_->rail->ports[port].flows[way], is_retest) +
                          std::ssize(std::ranges::equal_range(earlier_pairs_, pair)));
}

/// One of those with which the port was fastest: the path to it is as good as any.
std::optional<int> RetestPlanner::proven_partner(int port, Way way, bool needs_choice) const {
  const double least_GBps =
      rail_->ports[port].level[way] * rail_->healthy_GBps * (0.97 - 2 * rail_->noise);
  std::set<std::tuple<int, int, int>> proven;
  for (const int index : rail_->rail->ports[port].flows[way]) {
    const Flow& flow = rail_->rail->flows[index];
    const int partner = flow.pair.end(opposite(way));
    if (flow.GBps < least_GBps || is_taken_[partner] || !rail_->can_test(partner, port, way))
      continue;
    // A few near ones take turns, so that each is seen to be both slow and fast with it.
    const int distance = std::abs(partner - port);
    const int cost = meetings(port, way, partner) + (distance > most_neighbour_distance ? 6 : 0);
    proven.emplace(cost + (is_suspect_[partner] ? 8 : 0), distance, partner);
  }
  if (proven.size() < (needs_choice ? 3U : 1U)) return std::nullopt;
  return std::get<2>(*proven.begin());
}

/// Ports behind an uplink that is slower than one port look slow until they meet each other.
std::optional<int> RetestPlanner::fellow_suspect(int port, Way way) const {
  const auto is_behind_uplink = [&](int other) {
    return std::ranges::any_of(rail_->uplinks, [&](const UplinkFault& fault) {
      return fault.is_convicted && fault.group.holds(other);
    });
  };
  return nearest(rail_->size(), port, [&](int other) {
    return !is_taken_[other] && (is_suspect_[other] || is_behind_uplink(other)) &&
           meetings(port, way, other) == 0;
  });
}

std::optional<int> RetestPlanner::partner_for(const PortFault& fault, Way way, int turn) {
  const int port = fault.port;
  const auto is_good = [&](int other) {
    return !is_taken_[other] && rail_->can_test(other, port, way);
  };
  if (fault.wanted_partner && turn % 3 != 0 && is_good(*fault.wanted_partner)) {
    return fault.wanted_partner;
  }
  if (rail_->leaves[port] >= 0) {
    std::vector<int> mates;
    for (int other = rail_->leaves[port]; other < rail_->size(); ++other) {
      if (other != port && rail_->share_leaf({port, other}) && is_good(other))
        mates.push_back(other);
    }
    std::ranges::shuffle(mates, *random_);
    if (mates.size() >= 2 || (!mates.empty() && turn % 2 == 0)) {
      return std::ranges::min(mates, {}, [&](int other) {
        const int met = meetings(port, way, other);
        const int cost = met + (is_suspect_[other] ? 2 : 0);
        if (!fault.flaps) return cost;
        // It must be seen both slow and fast with the same partner, or the path may be at fault.
        const bool was_slow =
            std::ranges::any_of(rail_->rail->ports[port].flows[way], [&](int index) {
              return rail_->samples[index].depth > 1 &&
                     rail_->rail->flows[index].pair.end(opposite(way)) == other;
            });
        return cost + (was_slow && met < 2 ? -6 : 0) + std::min(std::abs(other - port), 5);
      });
    }
  }
  // A slow uplink explains every flow through it, so only those that stay behind it count.
  for (const UplinkFault& uplink : rail_->uplinks) {
    if (fault.flaps || !uplink.is_convicted || !uplink.group.holds(port)) continue;
    const auto mate = nearest(rail_->size(), port, [&](int other) {
      return uplink.group.holds(other) && is_good(other) && meetings(port, way, other) < 2;
    });
    if (mate) return mate;
  }
  const bool explores = turn % 2 == 1;
  if (explores && !fault.flaps && !rail_->is_small()) {
    if (const auto other = fellow_suspect(port, way)) return other;
  }
  if (const auto other = proven_partner(port, way, explores)) return other;
  const auto stranger = nearest(rail_->size(), port, [&](int other) {
    return is_good(other) && meetings(port, way, other) == 0;
  });
  if (stranger) return stranger;
  if (const auto other = proven_partner(port, way, false)) return other;
  return nearest(rail_->size(), port, [&](int other) { return !is_taken_[other]; });
}

/// Retests are held to these, in case the fabric has grown noisier since the survey.
void RetestPlanner::add_controls(int count) {
  const auto is_sound = [&](int port) {
    return !is_taken_[port] && !is_suspect_[port] && rail_->ports[port].others_GBps == 0;
  };
  for (int tries = 8 * count; tries > 0 && count > 0; --tries) {
    const int port = static_cast<int>((*random_)() % rail_->size());
    if (!is_sound(port)) continue;
    const bool may_cross = rail_->leaves[port] < 0 || (rail_->is_small() && pairs_.empty());
    const auto partner = nearest(rail_->size(), port, [&](int other) {
      return is_sound(other) && (may_cross || rail_->share_leaf({port, other}));
    });
    if (!partner) continue;
    add({port, *partner});
    --count;
  }
}

Pairing RetestPlanner::controls() {
  start_round();
  add_controls(room());
  return pairs_;
}

void RetestPlanner::add_port_retests() {
  if (add_lone_retests()) return;
  for (Side& side : sides_) {
    if (std::ssize(pairs_) < room()) add_retest(side);
  }
  add_controls(
      std::max({rail_->is_small() ? 2 : 1, static_cast<int>(pairs_.size()) / 4, room() / 4}));
  if (rail_->is_small() && !pairs_.empty()) take_turns_with_controls(*sides_.front().fault);
}

/// A flapping port's partners must be seen without it too, and there may be no room beside it.
void RetestPlanner::take_turns_with_controls(const PortFault& fault) {
  const bool has_control = pairs_.size() > 1;
  if (!fault.flaps || (has_control && !fault.wants_spare_rounds)) return;
  if ((*random_)() % (has_control ? 4 : 2) != 0) return;
  const Pair retest = pairs_.front();
  start_round();
  is_taken_[fault.port] = true;
  add_controls(2);
  if (pairs_.empty()) add(retest);
}

/// Gives whether any port wanted them. Neighbours may share an uplink, so these lie far apart.
bool RetestPlanner::add_lone_retests() {
  constexpr int least_distance = 64;
  // Lone retests may never end, so ports that have never been fast get their turns first.
  const auto is_fresh = [](const Side& side) {
    const int turns = (side.fault->state == PortFault::State::convicted ? 1 : 4) * retests_wanted;
    return !side.fault->flaps && side.fault->retests + side.planned < turns;
  };
  if (std::ranges::any_of(sides_, is_fresh)) return false;
  for (Side& side : sides_) {
    const auto is_near = [&](Pair pair) {
      return std::abs(pair.source - side.fault->port) < least_distance;
    };
    if (std::ssize(pairs_) >= rail_->most_lone_flows()) break;
    if (side.fault->wants_solitude && std::ranges::none_of(pairs_, is_near)) add_retest(side);
  }
  return !pairs_.empty();
}

void RetestPlanner::add_retest(Side& side) {
  const PortFault& fault = *side.fault;
  if (is_taken_[fault.port]) return;
  // A flapping port is tried the other way too, now and then.
  Way way = fault.ways[outward] ? outward : inward;
  if (fault.flaps && (*random_)() % (fault.ways[opposite(way)] ? 2 : 6) == 0) way = opposite(way);
  if (const auto partner = partner_for(fault, way, fault.retests + side.planned)) {
    add(Pair::between(fault.port, way, *partner));
    ++side.planned;
  }
}

/// A first retest only has to clear a pair that collided, so many run at once. The later ones
/// convict, and run alone. A pair that gave nothing cannot have collided.
void RetestPlanner::add_link_retests() {
  std::ranges::stable_sort(links_, {}, [](const LinkFault& link) { return link.retests > 0; });
  const bool is_first = links_.front().retests == 0;
  for (LinkFault& link : links_) {
    const bool fits = link.share == 0 || pairs_.empty() ||
                      (is_first && link.retests == 0 && std::ssize(pairs_) < room());
    if (!fits || is_taken_[link.pair.source] || is_taken_[link.pair.target]) continue;
    add(link.pair);
    link.retests = -1;
  }
  std::erase_if(links_, [](const LinkFault& link) { return link.retests < 0; });
}

Pairing RetestPlanner::retests(bool favours_links) {
  start_round();
  // A port that has never been fast comes first: one probe may clear it.
  std::ranges::stable_sort(sides_, {}, [](const Side& side) {
    const int retests = side.fault->retests + side.planned;
    const double doubt = side.fault->flaps ? std::min(side.fault->evidence, 15.0) - 0.1 * retests
                                           : 30.0 - 4 * std::min(retests, 6) - 0.2 * retests;
    return -doubt;
  });
  const bool has_urgent_port = std::ranges::any_of(
      sides_, [](const Side& side) { return !side.fault->flaps || side.fault->evidence > 5; });
  if (!links_.empty() && (favours_links || !has_urgent_port)) {
    add_link_retests();
    // Below a leaf, a port's retest disturbs no link's. One fits beside a link that runs alone.
    const std::size_t most = pairs_.size() == 1 ? 2 : 2 * pairs_.size();
    for (Side& side : sides_) {
      const bool is_placed = !rail_->is_small() && rail_->leaves[side.fault->port] >= 0;
      if (is_placed && pairs_.size() < most) add_retest(side);
    }
  } else if (!sides_.empty()) {
    add_port_retests();
  }
  return pairs_;
}

}  // namespace ringside::diagnosis
