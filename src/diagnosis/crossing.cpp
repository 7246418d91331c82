#include "diagnosis/assessment.hpp"

namespace ringside::diagnosis {

void find_crossing(RailAssessment& rail) {
  std::vector<double> shares;
  std::array<Tally, settings> tallies;
  std::array<double, settings> sums{};
  for (int index = 0; index < std::ssize(rail.samples); ++index) {
    const Sample& sample = rail.samples[index];
    if (!rail.is_open(index) || rail.rail->flows[index].purpose == Flow::Purpose::load) continue;
    tallies[sample.setting].add(sample.depth);
    sums[sample.setting] += sample.share;
    if (sample.setting == crossing) shares.push_back(sample.share);
  }
  if (shares.size() < 16) return;
  // Noise slows flows that meet no others too, and is no loss to collisions.
  double clear_mean = 0;
  double clear_slow = 0;
  for (const Setting setting : {nearby, sparse}) {
    const double flows = tallies[setting].all[1];
    if (flows < 16 || sums[setting] / flows <= clear_mean) continue;
    clear_mean = sums[setting] / flows;
    clear_slow = tallies[setting].slow[1] / flows;
  }
  const auto flows = static_cast<double>(shares.size());
  rail.crossing = {.mean_share = sums[crossing] / flows / (clear_mean > 0 ? clear_mean : 1),
                   .slow_flow_share = tallies[crossing].slow[1] / flows - clear_slow,
                   .is_even = value_at_share(shares, 0.2) >=
                              (0.85 - 2 * rail.noise) * value_at_share(shares, 0.8)};
}

}  // namespace ringside::diagnosis
