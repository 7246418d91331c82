#include <tuple>

#include "diagnosis/passages.hpp"

namespace ringside::diagnosis {
namespace {

void keep_loaded(std::vector<Passage>& passages) {
  if (passages.empty()) return;
  const int most = std::ranges::max(passages, {}, &Passage::flows).flows;
  std::erase_if(passages, [&](const Passage& passage) { return 5 * passage.flows < 4 * most; });
}

/// What three quarters of the crossing flows reach that do not touch `group`.
double share_elsewhere(const RailAssessment& rail, const Group* group, double crossing_share) {
  std::vector<double> shares;
  const int stride = static_cast<int>(rail.samples.size() / 4096 * 2 + 1);
  for (int index = 0; index < std::ssize(rail.samples); index += stride) {
    const Pair pair = rail.rail->flows[index].pair;
    if (rail.samples[index].setting == crossing && rail.is_open(index) &&
        (group == nullptr || (!group->holds(pair.source) && !group->holds(pair.target)))) {
      shares.push_back(rail.samples[index].share);
    }
  }
  return shares.empty() ? crossing_share
                        : std::min(crossing_share, value_at_share(std::move(shares), 0.25));
}

/// Collisions leave some flows untouched. An uplink that is too narrow slows nearly all of them,
/// whenever it is loaded. Gives nothing if that is not so.
std::optional<UplinkFault> narrow_uplink(const RailAssessment& rail, const Group& group, Way way,
                                         double expected_share, bool may_hold_strangers = false) {
  std::vector<Passage> loaded =
      passages_of(rail, group, way, std::min(slow_path_share, 1 - rail.margin) * expected_share);
  keep_loaded(loaded);
  const auto rounds = std::ssize(loaded);
  const bool was_loaded = std::ranges::any_of(loaded, &Passage::is_load);
  std::erase_if(loaded, [&](const Passage& passage) {
    return (may_hold_strangers || passage.flows <= 6 ? 4 : 20) * passage.fast > passage.flows;
  });
  if (loaded.empty() || 5 * std::ssize(loaded) < 4 * rounds) return std::nullopt;
  std::vector<double> shares;
  shares.reserve(loaded.size());
  for (const Passage& passage : loaded) shares.push_back(passage.figure(false));
  // A pair of flows collides too often by chance for the survey alone to convict it.
  const bool is_enough = std::ssize(loaded) >= (was_loaded ? least_slow_rounds - 1 : 7);
  return UplinkFault{.group = group,
                     .way = way,
                     .is_convicted = is_enough,
                     .is_likely = loaded.size() >= 2,
                     .share = value_at_share(shares, 0.5),
                     .expected_share = expected_share,
                     .example = rail.rail->flows[loaded.front().worst_flow].pair};
}

/// Gives whether any of the fault is left. Collisions seldom slow both directions, and of several
/// flows they leave some untouched. Two flows have only two pairings, so there it stays in doubt.
bool allow_for_collisions(const RailAssessment& rail, UplinkFault& fault) {
  const auto is_the_other_way = [&](const UplinkFault& named) {
    return named.is_convicted && named.group.ports == fault.group.ports;
  };
  if (std::ranges::any_of(rail.uplinks, is_the_other_way) ||
      narrow_uplink(rail, fault.group, opposite(fault.way), fault.expected_share)) {
    return true;
  }
  std::vector<Passage> loaded =
      passages_of(rail, fault.group, fault.way, slow_path_share * fault.expected_share);
  keep_loaded(loaded);
  if (loaded.front().flows <= 2) fault.is_convicted = false;
  return std::ranges::all_of(loaded, [](const Passage& passage) { return passage.fast == 0; });
}

}  // namespace

void find_narrow_uplinks(double crossing_share, RailAssessment& rail) {
  const double usual_share = share_elsewhere(rail, nullptr, crossing_share);
  std::vector<UplinkFault> tried;
  for (const Group& group : rail.groups) {
    if (!has_outside(rail, group)) continue;
    const bool is_large = 12 * group.size() > rail.size();
    const double expected = is_large ? share_elsewhere(rail, &group, crossing_share) : usual_share;
    for (const Way way : both_ways) {
      auto fault = narrow_uplink(rail, group, way, expected);
      if (fault) tried.push_back(std::move(*fault));
    }
  }
  // Of two groups that explain the same flows, the smaller is named, or else the later. Blocks that
  // are slow throughout are parts of one switch, so of those it is the larger.
  std::ranges::stable_sort(tried, {}, [](const UplinkFault& fault) {
    return std::tuple((fault.group.is_guess ? -1 : 1) * fault.group.size(),
                      -fault.group.ports.back());
  });
  const auto has_both_sides = [&](const UplinkFault& fault) {
    return std::ranges::any_of(rail.uplinks, [&](const UplinkFault& named) {
      return named.group.size() + fault.group.size() == rail.size() &&
             !named.group.holds(fault.group.ports.front());
    });
  };
  for (const UplinkFault& first : tried) {
    if (is_superseded(rail, first.group, first.way)) continue;
    auto fault = narrow_uplink(rail, first.group, first.way, first.expected_share);
    if (!fault || has_both_sides(*fault)) continue;
    if (may_have_collided(rail, fault->share) && !allow_for_collisions(rail, *fault)) continue;
    if (fault->is_convicted) {
      convict_uplink(*fault, 1 - rail.margin, rail);
    } else {
      rail.uplinks.push_back(std::move(*fault));
    }
  }
}

void try_group(const Group& group, double crossing_share, RailAssessment& rail) {
  if (group.size() < 2 || !has_outside(rail, group)) return;
  const double expected_share = share_elsewhere(rail, &group, crossing_share);
  for (const Way way : both_ways) {
    std::vector<Passage> loaded = passages_of(rail, group, way);
    keep_loaded(loaded);
    const auto load_rounds = std::ranges::count_if(loaded, &Passage::is_load);
    const auto fault = narrow_uplink(rail, group, way, expected_share, true);
    // The survey suggested the group, so only fresh rounds can confirm it.
    if (fault && load_rounds >= least_slow_rounds - 1) {
      convict_uplink(*fault, 1 - rail.margin, rail);
    } else if (load_rounds < (fault ? least_slow_rounds - 1 : 1)) {
      rail.uplinks.push_back({.group = group, .way = way});
    }
  }
}

}  // namespace ringside::diagnosis
