// Decides which ports are slow always, or far more often than their peers.

#include <cmath>
#include <map>
#include <set>

#include "diagnosis/flapping_partners.hpp"
#include "diagnosis/port_evidence.hpp"

namespace ringside::diagnosis {
namespace {

/// With so much evidence, a port's flows no longer stand for those of a healthy one.
constexpr double outlier_evidence = 6;

/// Fisher's exact test: the chance that so many of all slow figures fall among `own`. Unlike
/// evidence_of, it allows for peers that are few and were lucky.
double chance_of_split(Trials own, Trials others) {
  const auto log_choices = [](int of, int chosen) {
    return std::lgamma(of + 1) - std::lgamma(chosen + 1) - std::lgamma(of - chosen + 1);
  };
  const int slow = own.slow + others.slow;
  double chance = 0;
  for (int count = own.slow; count <= std::min(slow, own.all); ++count) {
    chance += std::exp(log_choices(own.all, count) + log_choices(others.all, slow - count) -
                       log_choices(own.all + others.all, slow));
  }
  return chance;
}

class PortTrial {
 public:
  PortTrial(double to_convict, RailAssessment& rail)
      : rail_(&rail), to_convict_(to_convict), evidence_(rail) {}

  [[nodiscard]] std::vector<PortFault> suspects() const { return evidence_.suspects(); }

  /// Weighs each again, without the flows that likelier suspects explain, and gives it its state.
  std::vector<PortFault> decide(const std::vector<PortFault>& suspects) {
    std::vector<bool> is_outlier(rail_->size());
    for (const PortFault& fault : suspects) {
      // A port's partners look guilty with it, but are no outliers of their own.
      if (fault.flaps && fault.evidence >= outlier_evidence && &fault - suspects.data() < room()) {
        is_outlier[fault.port] = true;
      }
    }
    evidence_.count_peers(is_outlier);
    std::vector<PortFault> faults;
    for (const PortFault& suspect : suspects) {
      Weighed found = evidence_.weighed(suspect, true);
      if (found.fault.flaps && !evidence_.is_worth_a_retest(found.fault)) continue;
      const Witnesses witnesses = hear_witnesses(found);
      if (found.fault.flaps) {
        decide_flapping(found, witnesses);
      } else {
        decide_steady(found.fault, witnesses);
      }
      if (found.fault.flaps && found.fault.evidence >= outlier_evidence) {
        for (const int index : witnesses.slow_flows) rail_->samples[index].is_explained = true;
      }
      slow_rounds_[found.fault.port].merge(std::set(witnesses.slow_rounds));
      faults.push_back(found.fault);
    }
    return faults;
  }

  /// Whether two ports were slow at the same moments, as they are behind one uplink.
  [[nodiscard]] bool were_slow_together(int port, int other) const {
    const std::set<int>& rounds = slow_rounds_.at(port);
    const auto shared = std::ranges::count_if(slow_rounds_.at(other),
                                              [&](int round) { return rounds.contains(round); });
    return 4 * shared >= 3 * std::ssize(rounds);
  }

 private:
  struct Witnesses {
    std::vector<int> slow_flows;
    std::set<int> slow_rounds;
    std::set<int> partners;  ///< Good ones, over a good path, with which it was slow.
    int slow_on_good_paths = 0;
    int slow_retests = 0;
    int slow_below_leaf = 0;
    int lone_retests = 0;
    int slow_lone_retests = 0;
  };

  [[nodiscard]] std::ptrdiff_t room() const { return std::max(1, rail_->size() / 4); }

  [[nodiscard]] Witnesses hear_witnesses(Weighed& found) const {
    PortFault& fault = found.fault;
    Witnesses heard;
    std::vector<double> shares;
    // A steady fault may lie right on its step, and then half of its probes fall just short of it.
    const int witness_step = fault.flaps ? found.step : std::max(found.step - 1, 0);
    for (const Way way : both_ways) {
      if (!fault.ways[way]) continue;
      const PortState& state = rail_->ports[fault.port];
      const double level = state.level[way] / state.ceiling[way];
      if (!fault.flaps) fault.share = level;
      for (const int index : evidence_.flows_of(fault.port, way)) {
        const Sample& sample = rail_->samples[index];
        const bool is_lone = sample.setting == sparse &&
                             rail_->crowds[evidence_.flow(index).round] <= rail_->most_lone_flows();
        if (sample.setting == sparse) ++fault.retests;
        if (is_lone) ++heard.lone_retests;
        if (sample.depth <= witness_step || !evidence_.counts(index, fault, way)) continue;
        heard.slow_flows.push_back(index);
        heard.slow_rounds.insert(evidence_.flow(index).round);
        // The path must be known to carry more than this, or have carried all that the port can.
        const bool is_below_leaf = rail_->share_leaf(evidence_.flow(index).pair);
        const Trials history = fault.flaps ? evidence_.history_of(index) : Trials{};
        const bool has_good_path = fault.flaps ? history.slow < history.all
                                               : sample.share >= level * (0.9 - 3 * rail_->noise);
        if (!has_good_path) continue;
        ++heard.slow_on_good_paths;
        heard.partners.insert(evidence_.flow(index).pair.end(opposite(way)));
        if (sample.setting == sparse) ++heard.slow_retests;
        if (is_lone) ++heard.slow_lone_retests;
        if (is_below_leaf) ++heard.slow_below_leaf;
        shares.push_back(sample.share);
        fault.example = evidence_.flow(index).pair;
      }
    }
    if (fault.flaps) fault.share = value_at_share(std::move(shares), 0.5);
    return heard;
  }

  void decide_steady(PortFault& fault, const Witnesses& heard) const {
    const bool convicts = fault.evidence >= to_convict_ && heard.partners.size() >= 2 &&
                          heard.slow_retests >= retests_to_blame &&
                          !rail_->ports[fault.port].may_share_fault;
    fault.state = convicts ? PortFault::State::convicted : PortFault::State::unconfirmed;
    // Without leaves, it must also meet the other suspects, with which it may share one.
    const bool is_placed = rail_->is_small() || rail_->leaves[fault.port] >= 0;
    fault.wants_retest = fault.retests < (!convicts ? 24 : is_placed ? retests_wanted : 6);
  }

  void decide_flapping(Weighed& found, const Witnesses& heard) const {
    PortFault& fault = found.fault;
    const bool has_leaf = rail_->leaves[fault.port] >= 0;
    const double slow_share = static_cast<double>(fault.slow_probes) / std::max(fault.probes, 1);
    const bool stands_out =
        slow_share >= std::max(least_flapping_share, 3 * fault.peers_slow_share) &&
        found.clean_evidence >= to_convict_ / 2;
    // Without a leaf, any retest may cross the switches, and collide there with another.
    const bool may_collide = !has_leaf && !rail_->is_small();
    fault.wants_solitude = may_collide && stands_out && fault.evidence >= to_convict_ - 4;
    // Among a few lone retests, one slow one bears out the others. Among many it may be noise, and
    // where an uplink is slow, the port may lie behind it.
    const bool is_one_enough = heard.lone_retests <= 8 && rail_->uplinks.empty();
    const bool is_borne_out = heard.slow_lone_retests >= (is_one_enough ? 1 : 2);
    const int slow_retests =
        fault.wants_solitude && !is_borne_out ? heard.slow_lone_retests : heard.slow_retests;
    // Paths that are always slow supply evidence too, and a little noise supplies the partners.
    const bool has_good_paths =
        (has_leaf && !rail_->is_small()) || 5 * heard.slow_on_good_paths >= 2 * fault.slow_probes;
    const PartnersWord word =
        rail_->is_small() ? ask_partners(evidence_, *rail_, found) : PartnersWord{true};
    if (stands_out) fault.wanted_partner = word.wanted;
    const bool is_its_own = has_good_paths && word.blames_port &&
                            heard.partners.size() >= (has_leaf || rail_->size() <= 4 ? 2U : 3U) &&
                            (slow_retests >= retests_to_blame || heard.slow_below_leaf >= 3);
    // A port that is fast whenever it is alone was slowed by the crowd.
    const int fast_retests = slow_retests > 0       ? 0
                             : fault.wants_solitude ? heard.lone_retests
                                                    : fault.retests;
    // A few ports give chance few tries, but also few peers, whose luck must be allowed for.
    // Each port is tried in three ways, at several steps, and again after each retest, of which
    // the spare rounds bring many.
    const double tries_per_port = rail_->is_small() ? 50 : 10;
    const double luck = !rail_->is_small()
                            ? 0
                            : tries_per_port * rail_->size() *
                                  chance_of_split({fault.probes, fault.slow_probes}, found.others);
    const double to_convict = to_convict_ - (rail_->is_small() ? 2 : 0);
    const double for_tries = rail_->is_small() ? 0 : std::log(tries_per_port);
    const bool is_nearly_enough = fault.evidence >= to_convict - 2 && luck < 1.0 / 200;
    const bool is_seen_again = rail_->is_small() && slow_retests >= retests_to_blame;
    if (stands_out && is_its_own && fault.evidence >= to_convict + for_tries && luck < 1.0 / 2000) {
      fault.state = PortFault::State::convicted;
    } else if (stands_out && fast_retests < 6 && (is_nearly_enough || is_seen_again)) {
      fault.state = PortFault::State::unconfirmed;
    }
    ask_for_retests(fault, fast_retests);
  }

  void ask_for_retests(PortFault& fault, int fast_retests) const {
    if (fault.state == PortFault::State::convicted) {
      fault.wants_retest = fault.retests < retests_wanted;
    } else if (!rail_->is_small()) {
      fault.wants_retest = fast_retests < (fault.evidence >= outlier_evidence ? 16 : 10);
    } else {
      // Few peers keep the evidence low, and a small cluster has rounds enough to outwait a lull.
      const bool is_promising = fault.evidence >= outlier_evidence / 2;
      fault.wants_retest = fast_retests < (is_promising ? 40 : 20);
      fault.wants_spare_rounds = fault.wants_retest && is_promising;
    }
  }

  RailAssessment* rail_;
  double to_convict_;
  PortEvidence evidence_;
  std::map<int, std::set<int>> slow_rounds_;  ///< By port.
};

/// Several ports that flap below one leaf, or on a rail whose leaves are not known, share a cause.
void merge_flapping_ports(const PortTrial& trial, double to_convict, RailAssessment& rail) {
  std::map<int, std::vector<PortFault*>> by_leaf;
  for (PortFault& fault : rail.port_faults) {
    if (fault.flaps && fault.evidence >= 0.6 * to_convict) {
      by_leaf[rail.leaves[fault.port]].push_back(&fault);
    }
  }
  for (const auto& [leaf, faults] : by_leaf) {
    if (faults.size() < 2 ||
        (faults.size() == 2 && !trial.were_slow_together(faults[0]->port, faults[1]->port))) {
      continue;
    }
    Cohort cohort{.level = {faults[0]->share, faults[0]->share}, .flaps = true};
    bool is_confirmed = false;
    for (PortFault* fault : faults) {
      cohort.group.ports.push_back(fault->port);
      if (fault->state != PortFault::State::convicted) continue;
      is_confirmed = true;
      fault->state = PortFault::State::watched;
    }
    if (!is_confirmed) continue;
    for (PortFault* fault : faults) fault->state = PortFault::State::watched;
    std::ranges::sort(cohort.group.ports);
    for (const Group& group : rail.groups) {
      if (group.ports.front() != leaf || !group.holds(cohort.group.ports.back())) continue;
      cohort.group = group;
      break;
    }
    rail.cohorts.push_back(std::move(cohort));
  }
}

}  // namespace

void find_port_faults(double to_convict, double crossing_share, RailAssessment& rail) {
  if (rail.size() < 3) return;
  PortTrial trial(to_convict, rail);
  std::vector<PortFault> suspects = trial.suspects();
  if (!rail.is_small()) {
    Group often_slow;
    for (const PortFault& fault : suspects) {
      if (fault.flaps && rail.leaves[fault.port] < 0 && fault.evidence >= to_convict / 2) {
        often_slow.ports.push_back(fault.port);
      }
    }
    std::ranges::sort(often_slow.ports);
    try_group(often_slow, crossing_share, rail);
  }
  rail.port_faults = trial.decide(suspects);
  merge_flapping_ports(trial, to_convict, rail);
}

}  // namespace ringside::diagnosis
