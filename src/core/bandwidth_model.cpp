#include "core/bandwidth_model.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "core/units.hpp"

namespace ringside {

double bus_factor(Collective collective, int ranks) {
  const double others_share = (ranks - 1.0) / ranks;
  if (collective == Collective::all_reduce) return 2 * others_share;
  return counts_one_share(collective) ? others_share : 1;
}

int ring_hops(Collective collective, int ranks) {
  using enum Collective;
  if (collective == all_reduce) return 2 * (ranks - 1);
  const bool goes_round = collective == all_gather || collective == reduce_scatter ||
                          collective == broadcast || collective == reduce;
  return goes_round ? ranks - 1 : 1;
}

double ring_bound_us(Collective collective, int ranks, double bytes, LinkSpeed link) {
  return ring_hops(collective, ranks) * link.hop_us +
         transfer_us(bus_factor(collective, ranks) * bytes, link.bandwidth_GBps);
}

double nvls_busbw_GBps(int ranks, double link_GBps) {
  return 2 * link_GBps * (ranks - 1) / (ranks + 1);
}

double two_node_tree_busbw_GBps(int ranks, double node_GBps) {
  return node_GBps * bus_factor(Collective::all_reduce, ranks);
}

std::optional<LinkSpeed> ring_pace(std::span<const LinkProbe> edges) {
  if (edges.empty()) return std::nullopt;
  LinkSpeed pace{0, std::numeric_limits<double>::infinity()};
  for (const LinkProbe& edge : edges) {
    pace.hop_us += edge.latency_us / static_cast<double>(edges.size());
    pace.bandwidth_GBps = std::min(pace.bandwidth_GBps, edge.bandwidth_GBps);
  }
  return pace;
}

std::optional<LinkSpeed> multi_rail_pace(std::span<const LinkProbe> edges,
                                         std::span<const LinkProbe> rails,
                                         std::span<const RankPlace> placement) {
  auto pace = ring_pace(edges);
  if (!pace || rails.empty()) return pace;
  const auto host_of = [&](int rank) -> std::string_view { return placement[rank].host; };

  double slowest_GBps = std::numeric_limits<double>::infinity();
  for (const LinkProbe& edge : edges) {
    if (host_of(edge.source_rank) == host_of(edge.target_rank)) {
      slowest_GBps = std::min(slowest_GBps, edge.bandwidth_GBps);
    }
  }
  std::map<std::pair<std::string_view, bool>, double> GBps_by_host_and_direction;
  for (const LinkProbe& rail : rails) {
    GBps_by_host_and_direction[{host_of(rail.source_rank), true}] += rail.bandwidth_GBps;
    GBps_by_host_and_direction[{host_of(rail.target_rank), false}] += rail.bandwidth_GBps;
  }
  for (const auto& [side, GBps] : GBps_by_host_and_direction) {
    slowest_GBps = std::min(slowest_GBps, GBps);
  }
  pace->bandwidth_GBps = slowest_GBps;
  return pace;
}

}  // namespace ringside
