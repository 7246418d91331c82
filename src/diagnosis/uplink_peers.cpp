#include <map>
#include <tuple>

#include "diagnosis/passages.hpp"

namespace ringside::diagnosis {
namespace {

constexpr int most_load_rounds = 6;

/// Holds each switch's rounds to those of all switches, on all rails: by the worst flow, which
/// shows one bad cable among many, and by the mean, which shows missing cables among collisions.
class UplinkPeers {
 public:
  explicit UplinkPeers(Assessment& assessment) : ladder_(assessment.margin) {
    for (RailAssessment& rail : assessment.rails) {
      for (const Group& group : rail.groups) {
        if (!has_outside(rail, group)) continue;
        Candidate& added = candidates_.emplace_back(Candidate{&rail, &group});
        for (const Way way : both_ways) added.passages[way] = passages_of(rail, group, way);
      }
    }
  }

  void judge() {
    // Each is tried in three ways, by two figures and at each step.
    constexpr double tries = 3 * 2 * (depths - 1);
    const double to_convict = evidence_to_convict(tries * static_cast<double>(candidates_.size()));
    count_peers();
    for (Candidate& candidate : candidates_) candidate.weight = weigh(candidate);
    std::erase_if(candidates_, [](const Candidate& one) { return one.weight.evidence < 2.5; });
    drop_partial_blocks();
    // A leaf explains its flows more simply than the switch above it does.
    std::ranges::stable_sort(candidates_, {}, [](const Candidate& one) {
      return std::pair(2 * std::log2(one.group->size()) - one.weight.evidence,
                       -one.group->ports.back());
    });
    for (Candidate& candidate : candidates_) try_candidate(candidate, to_convict);
  }

 private:
  struct Weight {
    double evidence = 0;
    bool of_worst = false;
    int step = 0;
    std::array<bool, 2> ways{};
    int slow_rounds = 0;  ///< Both ways together.
  };
  struct Candidate {
    RailAssessment* rail;
    const Group* group;
    std::array<std::vector<Passage>, 2> passages;
    Weight weight;
  };
  using Tallies = std::map<int, std::array<Tally, 2>>;  ///< By size class, then by `of_worst`.

  void count(const std::vector<Passage>& passages, Tallies& tallies) const {
    for (const Passage& passage : passages) {
      for (const bool of_worst : {false, true}) {
        tallies[passage.size_class()][of_worst ? 1 : 0].add(
            ladder_.depth_of(passage.figure(of_worst)));
      }
    }
  }

  void count_peers() {
    for (const Candidate& candidate : candidates_) {
      for (const Way way : both_ways) count(candidate.passages[way], peers_);
    }
  }

  /// A guessed block is only a part of its switch if the block around it was that slow more often.
  void drop_partial_blocks() {
    std::vector<std::tuple<const RailAssessment*, const Group*, Weight>> all;
    all.reserve(candidates_.size());
    for (const Candidate& one : candidates_) all.emplace_back(one.rail, one.group, one.weight);
    std::erase_if(candidates_, [&](const Candidate& part) {
      return part.group->is_guess && std::ranges::any_of(all, [&](const auto& other) {
               const auto& [rail, group, weight] = other;
               return rail == part.rail && group->size() > part.group->size() &&
                      group->holds(part.group->ports.front()) && weight.step >= part.weight.step &&
                      weight.of_worst == part.weight.of_worst &&
                      weight.slow_rounds > part.weight.slow_rounds;
             });
    });
  }

  [[nodiscard]] double evidence_at(const Tallies& own, const Tallies& whole, bool of_worst,
                                   int step) const {
    std::vector<Trials> trials;
    int slow = 0;
    double expected = 0;
    for (const auto& [size_class, tallies] : own) {
      const auto found = peers_.find(size_class);
      if (found == peers_.end()) continue;
      const std::size_t figure = of_worst ? 1 : 0;
      // Each of its flows was counted again at the other end.
      Tally peers = found->second[figure];
      peers -= whole.at(size_class)[figure];
      peers -= whole.at(size_class)[figure];
      const Trials& added = trials.emplace_back(
          Trials{tallies[figure].all[step], tallies[figure].slow[step], peers.chance(step)});
      slow += added.slow;
      expected += added.all * added.chance;
    }
    return slow < std::max(2.0, 3 * expected) ? 0 : evidence_of(trials);
  }

  [[nodiscard]] Weight weigh(const Candidate& candidate) const {
    std::array<Tallies, 3> own;  // By Way, then both together.
    for (const Way way : both_ways) {
      count(candidate.passages[way], own[way]);
      count(candidate.passages[way], own[2]);
    }
    Weight best;
    for (const bool of_worst : {false, true}) {
      for (int step = of_worst ? 2 : 1; step < depths; ++step) {
        for (std::size_t ways = 0; ways < own.size(); ++ways) {
          const double evidence = evidence_at(own[ways], own[2], of_worst, step);
          if (evidence > best.evidence + 0.01) {
            best = {evidence, of_worst, step, {ways != inward, ways != outward}};
          }
        }
      }
    }
    for (const auto& [size_class, tallies] : own[2]) {
      best.slow_rounds += tallies[best.of_worst ? 1 : 0].slow[best.step];
    }
    return best;
  }

  /// Whether the slow flows have one port in common, which is then the simpler explanation.
  [[nodiscard]] static bool have_common_port(const Rail& rail, const std::vector<int>& flows) {
    std::map<int, std::size_t> counts;
    std::size_t most = 0;
    for (const int index : flows) {
      for (const Way way : both_ways)
        most = std::max(most, ++counts[rail.flows[index].pair.end(way)]);
    }
    return 10 * most > 7 * flows.size();
  }

  void try_candidate(Candidate& candidate, double to_convict) const {
    RailAssessment& rail = *candidate.rail;
    for (const Way way : both_ways) {
      candidate.passages[way] = passages_of(rail, *candidate.group, way);
    }
    const Weight weight = weigh(candidate);
    if (weight.evidence < to_convict / 2) return;
    std::vector<int> flows;
    std::vector<double> shares;
    std::ptrdiff_t load_rounds = 0;
    int slow_load_rounds = 0;
    for (const Way way : both_ways) {
      // A round that loads another switch sends a few flows through this one too.
      load_rounds += std::ranges::count_if(candidate.passages[way], [&](const Passage& passage) {
        return passage.is_load && 4 * passage.flows >= candidate.group->size();
      });
      for (const Passage& passage : candidate.passages[way]) {
        if (!weight.ways[way] || ladder_.depth_of(passage.figure(weight.of_worst)) <= weight.step) {
          continue;
        }
        flows.push_back(passage.worst_flow);
        slow_load_rounds += passage.is_load ? 1 : 0;
        shares.push_back(passage.figure(weight.of_worst));
      }
    }
    if (have_common_port(*rail.rail, flows)) return;
    const double share = value_at_share(shares, weight.of_worst ? 0.75 : 0.5);
    if (weight.ways[outward] != weight.ways[inward] && may_have_collided(rail, share)) return;
    // The survey chose the suspect from many, so unless it is overwhelming, fresh rounds must
    // agree.
    const bool convicts = weight.evidence >= to_convict + (slow_load_rounds >= 2 ? 0 : 10) &&
                          std::ssize(flows) >= least_slow_rounds;
    if (!convicts && load_rounds >= (slow_load_rounds > 0 ? 2 : 1) * most_load_rounds) return;
    for (const Way way : both_ways) {
      if (!weight.ways[way] || is_superseded(rail, *candidate.group, way)) continue;
      UplinkFault fault{.group = *candidate.group,
                        .way = way,
                        .is_one_cable = weight.of_worst,
                        .is_likely = weight.evidence >= to_convict - 2 && flows.size() > 2,
                        .share = share,
                        .example = rail.rail->flows[flows.front()].pair};
      if (convicts) {
        const double below_share = weight.of_worst ? 1.5 * std::ranges::max(shares) + 1e-6 : 1;
        convict_uplink(std::move(fault), std::min(below_share, 1 - rail.margin), rail);
      } else {
        rail.uplinks.push_back(std::move(fault));
      }
    }
  }

  Ladder ladder_;
  std::vector<Candidate> candidates_;
  Tallies peers_;
};

}  // namespace

void find_uplinks_behind_peers(Assessment& assessment) { UplinkPeers(assessment).judge(); }

}  // namespace ringside::diagnosis
