// What a healthy port reaches, how noisy a probe is, and what each port reaches at its best.

#include <cmath>
#include <cstdlib>
#include <map>

#include "diagnosis/assessment.hpp"

namespace ringside::diagnosis {
namespace {

constexpr double least_margin = 0.07;
constexpr double most_margin = 0.4;
constexpr double least_noise = 0.005;
constexpr double most_noise = 0.2;

/// The highest heap of some figures. Whatever hinders a flow moves it down, out of the heap.
struct Heap {
  double centre = 0;
  double spread = least_noise;  ///< A share of the centre.
};

std::span<const double> within(std::span<const double> sorted, double centre, double share) {
  return {std::ranges::lower_bound(sorted, centre * (1 - share)),
          std::ranges::upper_bound(sorted, centre * (1 + share))};
}

double sorted_at(std::span<const double> sorted, double share) {
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

/// It starts near the top and settles. Only the heap's upper half gives the spread, because slow
/// flows blur the lower.
Heap highest_heap(std::vector<double> values, double least_spread) {
  std::ranges::sort(values);
  if (values.empty()) return {};
  // Of a few figures, the highest may stand alone.
  Heap heap{sorted_at(values, values.size() >= 3 && values.size() < 20 ? 0.7 : 0.9)};
  if (heap.centre <= 0) return {};
  heap.spread = std::clamp((sorted_at(values, 0.97) / heap.centre - 1) / 0.6, 0.02, 0.1);
  for (int pass = 0; pass < 10; ++pass) {
    const auto near = within(values, heap.centre, 2.8 * std::max(heap.spread, least_spread));
    heap.centre = sorted_at(near, 0.5);
    heap.spread = std::clamp(sorted_at(near, 0.84) / heap.centre - 1, least_spread, most_noise);
  }
  return heap;
}

/// Whether a small rail never has two flows between its leaves, so that none can collide.
bool has_one_crossing_at_most(const RailAssessment& rail) {
  const auto holds_all_but_one = [&](int leaf) {
    return std::ranges::count(rail.leaves, leaf) + 1 >= rail.size();
  };
  return rail.is_small() &&
         (rail.size() == 3 || std::ranges::any_of(rail.leaves, holds_all_but_one));
}

void find_settings(RailAssessment& rail) {
  const bool crosses_alone = rail.size() >= 3 && has_one_crossing_at_most(rail);
  for (std::size_t index = 0; index < rail.samples.size(); ++index) {
    const Flow& flow = rail.rail->flows[index];
    const Pair pair = flow.pair;
    const bool are_neighbours =
        rail.is_small() || std::abs(pair.source - pair.target) <= most_neighbour_distance;
    const bool has_leaf = rail.leaves[pair.source] >= 0 || rail.leaves[pair.target] >= 0;
    const bool is_near = has_leaf && !crosses_alone ? rail.share_leaf(pair) : are_neighbours;
    rail.samples[index].setting = flow.purpose == Flow::Purpose::retest              ? sparse
                                  : flow.purpose == Flow::Purpose::survey && is_near ? nearby
                                                                                     : crossing;
  }
}

/// The second best of a port's flows, since noise may flatter one. A first retest counts alone:
/// it may be the only flow that met no other.
double top_GBps(const RailAssessment& rail, const std::vector<int>& flows) {
  std::array<double, 2> best{};
  double best_retest = 0;
  int count = 0;
  int retests = 0;
  for (const int index : flows) {
    if (rail.samples[index].is_explained) continue;
    const double GBps = rail.rail->flows[index].GBps;
    ++count;
    best[1] = std::max(best[1], std::min(best[0], GBps));
    best[0] = std::max(best[0], GBps);
    if (rail.samples[index].setting == sparse && ++retests <= 2) {
      best_retest = std::max(best_retest, GBps);
    }
  }
  return count < 8 ? best[0] : std::max(best[1], retests <= 2 ? best_retest : 0);
}

/// A small rail has so few flows that a handful of lucky ones can pass for its heap. But its pairs
/// meet often, and how much their figures differ is noise whatever their ports reach. The closest
/// third of the differences is used, since collisions and faults widen the rest.
double noise_between_repeats(const Assessment& assessment) {
  constexpr double closest_third_in_deviations = 0.61;
  constexpr std::size_t most_earlier = 8;
  std::vector<double> differences;
  for (const RailAssessment& rail : assessment.rails) {
    if (!rail.is_small()) continue;
    std::map<Pair, std::vector<double>> earlier_GBps;
    const bool has_nearby = std::ranges::count(rail.samples, nearby, &Sample::setting) > 0;
    for (std::size_t index = 0; index < rail.samples.size(); ++index) {
      const Flow& flow = rail.rail->flows[index];
      if (flow.GBps <= 0 || (has_nearby && rail.samples[index].setting != nearby)) continue;
      std::vector<double>& earlier = earlier_GBps[flow.pair];
      for (const double GBps : std::span(earlier).last(std::min(earlier.size(), most_earlier))) {
        differences.push_back(std::abs(std::log(flow.GBps / GBps)));
      }
      earlier.push_back(flow.GBps);
    }
  }
  const double noise = value_at_share(std::move(differences), 1.0 / 3);
  return std::clamp(noise / closest_third_in_deviations, least_noise, most_noise);
}

struct RailScale {
  Heap heap;
  double usual_loss = 0;  ///< How far below the heap the median flow lies, if it met no other.
};

/// From the flows between the faster ports, so that half of a small cluster may be slow.
RailScale scale_of(const RailAssessment& rail, double least_spread) {
  std::array<std::vector<double>, 2> tops;
  std::vector<double> all_tops;
  for (const Way way : both_ways) {
    for (const Port& port : rail.rail->ports) {
      tops[way].push_back(top_GBps(rail, port.flows[way]));
      if (!port.flows[way].empty()) all_tops.push_back(tops[way].back());
    }
  }
  const double usual_top = value_at_share(std::move(all_tops), 0.75);
  const std::size_t stride = rail.samples.size() / 4096 * 2 + 1;
  RailScale scale{{.spread = least_spread}};
  for (int pass = 0; pass < 2 && usual_top > 0; ++pass) {
    const double least = usual_top * (1 - std::max(0.06, 2.5 * scale.heap.spread));
    std::array<std::vector<double>, settings> rates;
    for (std::size_t index = 0; index < rail.samples.size(); ++index) {
      const Flow& flow = rail.rail->flows[index];
      const Setting setting = rail.samples[index].setting;
      if ((setting == sparse || index % stride == 0) && tops[outward][flow.pair.source] >= least &&
          tops[inward][flow.pair.target] >= least) {
        rates[setting].push_back(flow.GBps);
      }
    }
    const bool has_nearby = !rates[nearby].empty();
    scale = {highest_heap(rates[has_nearby ? nearby : crossing], least_spread)};
    const bool has_retests = !rail.is_small() || rates[sparse].size() >= 4;
    if (has_retests &&
        value_at_share(rates[sparse], 0.6) > (1.15 + scale.heap.spread) * scale.heap.centre) {
      scale = {highest_heap(rates[sparse], least_spread)};
    } else if (has_nearby && rail.is_small() && scale.heap.centre > 0) {
      scale.usual_loss = 1 - value_at_share(rates[nearby], 0.5) / scale.heap.centre;
    }
    if (scale.heap.centre <= 0) scale.heap.centre = usual_top;
  }
  return scale;
}

/// Sets aside the flows that other traffic slowed, and marks the ports that had many of them.
void find_busy_ports(RailAssessment& rail) {
  std::vector<std::vector<double>> others_GBps(rail.size());
  for (std::size_t index = 0; index < rail.samples.size(); ++index) {
    const Flow& flow = rail.rail->flows[index];
    const double shortfall_GBps = rail.healthy_GBps - flow.GBps;
    for (const Way way : both_ways) {
      const double GBps = flow.others_GBps[way];
      const bool explains =
          shortfall_GBps > least_margin * rail.healthy_GBps && 3 * GBps >= shortfall_GBps;
      if (!explains && 4 * GBps <= rail.healthy_GBps) continue;
      rail.samples[index].is_explained = true;
      others_GBps[flow.pair.end(way)].push_back(GBps);
    }
  }
  for (int port = 0; port < rail.size(); ++port) {
    const auto& flows = rail.rail->ports[port].flows;
    if (4 * others_GBps[port].size() > flows[outward].size() + flows[inward].size()) {
      rail.ports[port].others_GBps = value_at_share(others_GBps[port], 0.5);
    }
  }
}

void find_levels(RailAssessment& rail) {
  std::vector<double> rates;
  for (int port = 0; port < rail.size(); ++port) {
    for (const Way way : both_ways) {
      const std::vector<int>& flows = rail.rail->ports[port].flows[way];
      double level_GBps = top_GBps(rail, flows);
      rates.clear();
      for (const int index : flows) {
        if (!rail.samples[index].is_explained) rates.push_back(rail.rail->flows[index].GBps);
      }
      if (rates.empty() || rail.ports[port].others_GBps > 0) continue;
      std::ranges::sort(rates);
      for (int pass = 0; pass < 2; ++pass) {
        level_GBps = sorted_at(within(rates, level_GBps, 3 * rail.noise + 0.01), 0.5);
      }
      rail.ports[port].level[way] = level_GBps / rail.healthy_GBps;
    }
  }
}

/// Healthy ports differ a little for good, and among thousands some differ by five deviations. A
/// flow gets the lesser of two ports, so only the lower tail shows how far.
double margin_for_levels(const Assessment& assessment, double margin) {
  std::vector<double> levels;
  for (const RailAssessment& rail : assessment.rails) {
    for (const PortState& port : rail.ports) {
      std::ranges::copy_if(port.level, std::back_inserter(levels),
                           [&](double level) { return level > 1 - margin; });
    }
  }
  if (levels.size() < 100) return 0;
  const double low = value_at_share(levels, 0.16);
  return 1 - low + 4.5 * (low - value_at_share(levels, 0.025));
}

}  // namespace

void find_scale(Assessment& assessment) {
  std::vector<double> spreads;
  std::vector<double> losses;
  for (RailAssessment& rail : assessment.rails) find_settings(rail);
  const double repeat_noise = noise_between_repeats(assessment);
  for (RailAssessment& rail : assessment.rails) {
    const RailScale scale = scale_of(rail, rail.is_small() ? repeat_noise : least_noise);
    rail.healthy_GBps = scale.heap.centre;
    spreads.push_back(scale.heap.spread);
    losses.push_back(scale.usual_loss);
  }
  assessment.noise = value_at_share(spreads, 0.5);
  for (RailAssessment& rail : assessment.rails) {
    rail.noise = assessment.noise;
    if (rail.healthy_GBps <= 0) continue;
    find_busy_ports(rail);
    find_levels(rail);
  }
  const double margin =
      std::max({least_margin, 2 * assessment.noise, 2 * value_at_share(losses, 0.5)});
  assessment.margin =
      std::min(std::max(margin, margin_for_levels(assessment, margin)), most_margin);
  for (RailAssessment& rail : assessment.rails) rail.margin = assessment.margin;
}

}  // namespace ringside::diagnosis
