#include "diagnosis/network_plan.hpp"

#include <utility>

#include "core/units.hpp"
#include "diagnosis/pairings.hpp"

namespace ringside::diagnosis {
namespace {

void add_pairs(const Rail& rail, const Pairing& pairs, Way way, std::vector<Pair>& ranks) {
  for (const Pair pair : pairs) {
    ranks.push_back(Pair::between(rail.ports[pair.source].rank, way, rail.ports[pair.target].rank));
  }
}

/// Adds a round of each rail's `pairing`, and one of the same pairs the other way.
void add_both_ways(const Assessment& assessment,
                   const std::function<Pairing(const RailAssessment&)>& pairing,
                   std::vector<Round>& rounds) {
  std::array<Round, 2> added{Round{purpose::survey}, Round{purpose::survey}};
  for (const RailAssessment& rail : assessment.rails) {
    const Pairing pairs = pairing(rail);
    for (const Way way : both_ways) add_pairs(*rail.rail, pairs, way, added[way].pairs);
  }
  rounds.insert(rounds.end(), added.begin(), added.end());
}

/// All traffic crosses the switches, and every fifth pair only times small messages, so that each
/// leaf has one. So do the pairs of the ports in doubt.
Round canary_round(const Assessment& assessment, std::mt19937_64& random) {
  constexpr std::size_t stride = 5;
  const std::vector<LoadedLatency> so_far = loaded_latencies(assessment);
  Round round{purpose::congestion};
  for (std::size_t index = 0; index < so_far.size(); ++index) {
    const RailAssessment& rail = assessment.rails[index];
    if (rail.size() < 4) continue;
    const std::vector<bool>& is_doubted = so_far[index].is_doubted;
    const Pairing pairs = crossing_pairing(rail, 0, random);
    for (std::size_t at = 0; at < pairs.size(); ++at) {
      const Pair pair = pairs[at];
      const bool is_canary = at % stride == 1 || is_doubted[pair.source] || is_doubted[pair.target];
      add_pairs(*rail.rail, {pair}, outward, is_canary ? round.canaries : round.pairs);
    }
  }
  return round;
}

bool doubts_loaded_latency(const Assessment& assessment) {
  return std::ranges::any_of(loaded_latencies(assessment), [](const LoadedLatency& rail) {
    return std::ranges::count(rail.is_doubted, true) > 0;
  });
}

bool is_small(const Fabric& fabric) {
  return std::ranges::all_of(
      fabric.rails(), [](const Rail& rail) { return rail.size() <= most_hosts_for_all_pairs; });
}

}  // namespace

void add_probe(const LinkProbe& probe, std::array<double, 2> others_GBps,
               std::vector<LinkProbe>& probes) {
  constexpr double least_share_noted = 0.02;
  probes.push_back(probe);
  if (probe.purpose == purpose::sizing || probe.purpose == purpose::canary) return;
  for (const Way way : both_ways) {
    if (others_GBps[way] <= least_share_noted * probe.bandwidth_GBps) continue;
    probes.push_back({way == outward ? purpose::others_at_source : purpose::others_at_target,
                      probe.round, probe.source_rank, probe.target_rank, probe.transport, 0, 0,
                      others_GBps[way]});
  }
}

int soak_rounds(double duration_s, int ranks) {
  constexpr double least_duration_s = 20;
  constexpr int most_rank_rounds = 2'000'000;
  if (duration_s < least_duration_s) return 0;
  const int most = std::clamp(most_rank_rounds / ranks, usual_rounds, 300);
  return static_cast<int>(std::min<double>(usual_rounds + duration_s / 15, most));
}

std::uint64_t choose_probe_bytes(std::vector<Round> rounds, const RoundRunner& run) {
  constexpr std::uint64_t least_bytes = 1 * MiB;
  constexpr double typical_probe_s = 0.08;
  constexpr double longest_probe_s = 0.6;
  std::vector<double> rates;
  for (Round& round : rounds) {
    round.purpose = purpose::sizing;
    for (const LinkProbe& probe : run(round, least_bytes)) {
      if (rate_of(probe) > 0) rates.push_back(rate_of(probe) * 1e9);
    }
  }
  const double bytes = std::min(value_at_share(rates, 0.9) * typical_probe_s,
                                value_at_share(rates, 0) * longest_probe_s);
  const double bounded = std::clamp<double>(bytes, least_bytes, most_probe_bytes);
  return static_cast<std::uint64_t>(std::round(bounded / MiB)) * MiB;
}

NetworkPlan::NetworkPlan(Fabric fabric, std::optional<double> oversubscription,
                         std::optional<int> most_rounds, bool keeps_watch)
    : fabric_(std::move(fabric)),
      oversubscription_(oversubscription),
      most_rounds_(std::clamp(most_rounds.value_or(usual_rounds), least_rounds,
                              keeps_watch ? usual_rounds : most_rounds_allowed)),
      spare_rounds_(!most_rounds && is_small(fabric_) ? spare_rounds : 0),
      rounds_left_(most_rounds.value_or(usual_rounds) + spare_rounds_),
      keeps_watch_(keeps_watch) {}

bool NetworkPlan::has_rounds_left() const {
  if (rounds_left_ > spare_rounds_) return true;
  return rounds_left_ > 0 &&
         std::ranges::any_of(
             assess(fabric_, oversubscription_).rails, [](const RailAssessment& rail) {
               return std::ranges::any_of(rail.port_faults, &PortFault::wants_spare_rounds);
             });
}

/// The first part is between near ports alone, since its latencies may reveal the leaves.
void NetworkPlan::plan_survey() {
  Assessment layout = empty_assessment(fabric_);
  find_leaves(fabric_, layout);
  const int pairings = most_rounds_ * (is_small(fabric_) ? 9 : 10) / 40;
  const int crossings = std::max(pairings * (is_small(fabric_) ? 2 : 4) / 10, 1);
  const int first_part = std::min(2 * most_neighbour_distance, pairings - crossings);
  const auto add_near = [&](int number) {
    add_both_ways(
        layout, [&](const auto& rail) { return near_pairing(*rail.rail, number, random_); },
        planned_);
  };
  const auto add_crossing = [&](int number, std::vector<Round>& rounds) {
    add_both_ways(
        layout, [&](const auto& rail) { return crossing_pairing(rail, number, random_); }, rounds);
  };
  if (stage_ == 0) {
    for (int number = 0; number < first_part; ++number) add_near(number);
    std::ranges::shuffle(planned_, random_);
    // For the sizing: across the switches each way, which finds the slowest flows, and between
    // neighbours, which finds what a port can do.
    planned_.push_back(planned_.front());
    add_crossing(0, planned_);
    return;
  }
  for (int number = first_part; number < pairings - crossings; ++number) add_near(number);
  for (int number = 0; number < crossings; ++number) add_crossing(number, planned_);
  // Where all flows collide, only these show what a port can do.
  Round controls{purpose::retest};
  for (const RailAssessment& rail : layout.rails) {
    if (rail.is_small()) continue;
    add_pairs(*rail.rail, RetestPlanner(rail, random_).controls(), outward, controls.pairs);
  }
  for (const Round& round : {controls, canary_round(layout, random_)}) {
    if (!round.pairs.empty()) planned_.push_back(round);
  }
  std::ranges::shuffle(planned_, random_);
}

void NetworkPlan::plan_more_survey() {
  Assessment layout = empty_assessment(fabric_);
  find_leaves(fabric_, layout);
  const int number = fabric_.rounds() / 2 + stage_;
  const auto pairing = [&](const RailAssessment& rail) {
    return random_() % 3 == 0 ? crossing_pairing(rail, number, random_)
                              : near_pairing(*rail.rail, number, random_);
  };
  add_both_ways(layout, pairing, planned_);
}

/// Rails may share uplinks, so a round either loads or retests on all of them.
void NetworkPlan::plan_retests() {
  if (stage_ == 2) fabric_.arrange();
  const Assessment assessment = assess(fabric_, oversubscription_);
  std::vector<RetestPlanner> planners;
  std::size_t flows = 0;
  for (const RailAssessment& rail : assessment.rails) {
    planners.emplace_back(rail, random_);
    flows += rail.samples.size();
  }
  // A large fabric takes long to assess, so it gets several rounds from each assessment.
  const int count = std::min(flows < 2'000    ? 1
                             : flows < 50'000 ? 3
                                              : std::min(2 * stage_, 8),
                             rounds_left_);
  for (int left = rounds_left_; left > rounds_left_ - count; --left) {
    const bool loads =
        std::ranges::any_of(planners, &RetestPlanner::wants_load) &&
        (left % 3 == 0 || std::ranges::none_of(planners, &RetestPlanner::wants_retests));
    for (const bool is_load : {loads, !loads}) {
      Round round{is_load ? purpose::load : purpose::retest};
      for (std::size_t index = 0; index < planners.size(); ++index) {
        RetestPlanner& planner = planners[index];
        add_pairs(fabric_.rails()[index], is_load ? planner.load() : planner.retests(left % 5 == 1),
                  outward, round.pairs);
      }
      if (round.pairs.empty()) continue;
      planned_.insert(planned_.begin(), std::move(round));
      break;
    }
  }
  if (canary_rounds_left_ > 0 && doubts_loaded_latency(assessment)) {
    --canary_rounds_left_;
    planned_.push_back(canary_round(assessment, random_));
  }
}

bool NetworkPlan::advance(const RoundRunner& run) {
  constexpr int sizing_rounds = 3;
  if (fabric_.rails().empty() || !has_rounds_left()) return false;
  if (planned_.empty()) {
    if (stage_ < 2) {
      plan_survey();
    } else {
      plan_retests();
      if (keeps_watch_ && (planned_.empty() || stage_ % 3 == 0)) plan_more_survey();
    }
    ++stage_;
  }
  if (planned_.empty()) return false;
  if (bytes_ == 0) {
    bytes_ = choose_probe_bytes({planned_.end() - sizing_rounds, planned_.end()}, run);
    planned_.resize(planned_.size() - sizing_rounds);
    rounds_left_ -= sizing_rounds;
  }
  for (const LinkProbe& probe : run(planned_.back(), bytes_)) fabric_.add(probe);
  planned_.pop_back();
  --rounds_left_;
  return true;
}

void probe_network(Fabric fabric, std::optional<double> oversubscription, const RoundRunner& run,
                   std::optional<int> most_rounds) {
  NetworkPlan plan(std::move(fabric), oversubscription, most_rounds);
  while (plan.advance(run)) {
  }
}

}  // namespace ringside::diagnosis
