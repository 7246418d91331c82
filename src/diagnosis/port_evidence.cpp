#include "diagnosis/port_evidence.hpp"

namespace ringside::diagnosis {
namespace {

void keep_step(double evidence, int step, const std::array<Trials, settings>& trials,
               Weighed& best) {
  const std::array clean{trials[nearby], trials[sparse]};
  best.step = step;
  best.clean_evidence = evidence_of(clean);
  PortFault& fault = best.fault;
  fault.evidence = evidence;
  fault.probes = clean[0].all + clean[1].all;
  fault.slow_probes = clean[0].slow + clean[1].slow;
  fault.peers_slow_share =
      (clean[0].all * clean[0].chance + clean[1].all * clean[1].chance) / std::max(fault.probes, 1);
}

}  // namespace

PortEvidence::PortEvidence(const RailAssessment& rail) : rail_(&rail) {
  find_common_depths();
  count_peers(std::vector<bool>(rail.size()));
}

std::vector<PortFault> PortEvidence::suspects() const {
  std::array<int, settings> rare_steps{};
  for (int setting = 0; setting < settings; ++setting) {
    int& step = rare_steps[setting] = 1;
    while (step < depths && chance_of(peers_, setting, step) > 0.4) ++step;
  }
  std::vector<PortFault> faults;
  for (int port = 0; port < rail_->size(); ++port) {
    if (rail_->ports[port].others_GBps > 0) continue;
    for (const Way way : both_ways) {
      if (rail_->is_low(port, way)) {
        faults.push_back(
            weighed({.port = port, .ways = {way == outward, way == inward}}, false).fault);
      }
    }
    if (!rail_->is_small() && !was_oddly_slow(port, rare_steps)) continue;
    const PortFault flapping = weighed({.port = port, .flaps = true}, false).fault;
    if (is_worth_a_retest(flapping)) faults.push_back(flapping);
  }
  std::ranges::stable_sort(faults, std::greater(), &PortFault::evidence);
  return faults;
}

/// A small cluster has few peers, so one slow probe weighs little there, and yet may be all that
/// the survey saw of a port that flaps.
double PortEvidence::retest_evidence() const { return rail_->is_small() ? -3.5 : -1; }

/// A flow that was no slower than most others of its round says nothing about its ports. Among a
/// few retests one other is enough, even if an uplink explains it: the two may have collided.
void PortEvidence::find_common_depths() {
  const auto is_among_few = [&](int index) {
    return rail_->is_small() && rail_->samples[index].setting == sparse;
  };
  const auto is_counted = [&](int index) {
    return is_among_few(index) ? rail_->has_good_ends(flow(index).pair) : rail_->is_open(index);
  };
  std::vector<SettingTallies> by_round;
  for (int index = 0; index < std::ssize(rail_->samples); ++index) {
    const Sample& sample = rail_->samples[index];
    if (flow(index).round >= std::ssize(by_round)) by_round.resize(flow(index).round + 1);
    if (is_counted(index)) by_round[flow(index).round][sample.setting].add(sample.depth);
  }
  common_depths_.resize(rail_->samples.size());
  for (int index = 0; index < std::ssize(rail_->samples); ++index) {
    const Sample& sample = rail_->samples[index];
    const Tally& round = by_round[flow(index).round][sample.setting];
    const int own = is_counted(index) ? 1 : 0;
    const int one_in = is_among_few(index) ? 3 : 2;
    int step = 0;
    while (step < depths &&
           one_in * (round.slow[step] - (step < sample.depth ? own : 0)) > round.all[step] - own) {
      ++step;
    }
    common_depths_[index] = static_cast<std::uint8_t>(step);
  }
}

/// Such a retest may collide. A port with others below its leaf is retested there, and its peers
/// must be too.
bool PortEvidence::is_link_retest(int index) const {
  const Pair pair = flow(index).pair;
  if (rail_->samples[index].setting != sparse || rail_->is_small()) return false;
  const auto has_mates = [&](int port) {
    const int third = rail_->leaves[port] + 2;
    return third < rail_->size() && rail_->share_leaf({port, third});
  };
  return !rail_->share_leaf(pair) && has_mates(pair.source) && has_mates(pair.target);
}

void PortEvidence::count_peers(const std::vector<bool>& is_outlier) {
  peers_ = {};
  was_counted_.assign(rail_->samples.size(), false);
  for (int index = 0; index < std::ssize(rail_->samples); ++index) {
    const Pair pair = flow(index).pair;
    if (!rail_->is_open(index) || is_link_retest(index) || is_outlier[pair.source] ||
        is_outlier[pair.target]) {
      continue;
    }
    was_counted_[index] = true;
    peers_[rail_->samples[index].setting].add(rail_->samples[index].depth);
  }
}

/// A quick test that spares most ports the weighing. Among collisions, a port with a leaf is
/// judged by its flows below that leaf.
bool PortEvidence::was_oddly_slow(int port, const std::array<int, settings>& rare_steps) const {
  const bool heeds_crossing = rail_->leaves[port] < 0 || peers_[crossing].chance(1) < 0.1;
  return std::ranges::any_of(rail_->rail->ports[port].flows, [&](const std::vector<int>& flows) {
    return std::ranges::any_of(flows, [&](int index) {
      const Sample& sample = rail_->samples[index];
      return sample.depth > std::max<int>(rare_steps[sample.setting], common_depths_[index]) &&
             (sample.setting != crossing || heeds_crossing);
    });
  });
}

Trials PortEvidence::history_of(int index) const {
  Trials history;
  for (const int other : flows_of(flow(index).pair.source, outward)) {
    if (flow(other).pair != flow(index).pair) continue;
    ++history.all;
    if (rail_->samples[other].depth > 1) ++history.slow;
  }
  return history;
}

bool PortEvidence::counts(int index, const PortFault& fault, Way way, bool is_thorough) const {
  const Sample& sample = rail_->samples[index];
  if (sample.is_explained || is_link_retest(index) ||
      !rail_->can_test(flow(index).pair.end(opposite(way)), fault.port, way)) {
    return false;
  }
  if (!fault.flaps || !is_thorough || sample.depth <= 1) return true;
  const Trials history = history_of(index);
  return history.all < (sample.share > 0 ? 3 : 2) || history.slow < history.all;
}

/// Retests have few peers in a small cluster. They are no noisier than the survey's nearby
/// flows, unless those peers say so. There, neither kind collides, so they count together.
double PortEvidence::chance_of(const SettingTallies& peers, int setting, int step) const {
  const Tally& own = peers[setting];
  if (setting == crossing || (setting == nearby && !rail_->is_small())) return own.chance(step);
  Tally clear = peers[nearby];
  if (rail_->is_small()) clear += peers[sparse];
  const double seen = static_cast<double>(own.slow[step]) / std::max(own.all[step], 1);
  return std::min(own.chance(step), std::max(clear.chance(step), seen));
}

Weighed PortEvidence::weighed(const PortFault& suspect, bool is_thorough) const {
  SettingTallies peers = peers_;
  std::array<SettingTallies, 3> own{};  // By Way, then both together.
  for (const Way way : both_ways) {
    const bool is_tried = suspect.flaps ? !rail_->is_low(suspect.port, way) : suspect.ways[way];
    SettingTallies among_peers{};
    for (const int index : flows_of(suspect.port, way)) {
      const Sample& sample = rail_->samples[index];
      if (was_counted_[index]) among_peers[sample.setting].add(sample.depth);
      if (is_tried && counts(index, suspect, way, is_thorough)) {
        own[way][sample.setting].add(sample.depth, common_depths_[index]);
      }
    }
    for (int setting = 0; setting < settings; ++setting) {
      peers[setting] -= among_peers[setting];
      own[2][setting] += own[way][setting];
    }
  }
  Weighed best{{.port = suspect.port,
                .ways = suspect.ways,
                .flaps = suspect.flaps,
                .evidence = suspect.flaps ? retest_evidence() : 0}};
  for (int step = suspect.flaps ? 1 : 0; step < depths; ++step) {
    if (std::ranges::none_of(own[2], [&](const Tally& one) { return one.slow[step] > 0; }))
      continue;
    std::array<Trials, settings> trials;
    for (int setting = 0; setting < settings; ++setting) {
      trials[setting].chance = chance_of(peers, setting, step);
    }
    for (std::size_t ways = suspect.flaps ? 0 : 2; ways < own.size(); ++ways) {
      for (int setting = 0; setting < settings; ++setting) {
        trials[setting].all = own[ways][setting].all[step];
        trials[setting].slow = own[ways][setting].slow[step];
      }
      const double evidence = evidence_of(trials);
      if (evidence <= best.fault.evidence) continue;
      if (suspect.flaps) best.fault.ways = {ways != inward, ways != outward};
      keep_step(evidence, step, trials, best);
      best.others = {};
      for (const Setting setting : {nearby, sparse}) {
        best.others.all +=
            peers[setting].all[step] + own[2][setting].all[step] - trials[setting].all;
        best.others.slow +=
            peers[setting].slow[step] + own[2][setting].slow[step] - trials[setting].slow;
      }
    }
  }
  return best;
}

}  // namespace ringside::diagnosis
