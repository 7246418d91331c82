#include "diagnosis/rail_faults.hpp"

#include <set>

#include "core/statistics.hpp"

namespace ringside {
namespace {

/// The upper quartile, so that half of a small cluster can be slow and still be named.
double healthy_port_GBps(const Rail& rail) {
  std::vector<double> best_GBps;
  for (const Port& port : rail.ports) {
    for (const Way way : both_ways) {
      if (!port.flows[way].empty()) best_GBps.push_back(port.best_GBps[way]);
    }
  }
  return value_at_share(std::move(best_GBps), 0.75);
}

GoodPorts good_ports(const Rail& rail, double least_GBps) {
  GoodPorts good;
  for (const Way way : both_ways) {
    for (const Port& port : rail.ports) {
      // Two ports cannot be told from the link between them, which then takes the blame.
      good[way].push_back(rail.size() == 2 || port.best_GBps[way] >= least_GBps);
    }
  }
  return good;
}

std::vector<SlowPort> slow_ports(const Rail& rail, const GoodPorts& good) {
  std::vector<SlowPort> slow;
  for (const Way way : both_ways) {
    const std::vector<bool>& good_partner = good[opposite(way)];
    const auto good_partners = std::ranges::count(good_partner, true);
    for (int port = 0; port < rail.size(); ++port) {
      if (good[way][port] || good_partners == (good_partner[port] ? 1 : 0)) continue;
      const auto retests = std::ranges::count_if(rail.ports[port].flows[way], [&](int index) {
        const Flow& flow = rail.flows[index];
        return flow.purpose == Flow::Purpose::retest && good_partner[flow.pair.end(opposite(way))];
      });
      slow.push_back({port, way, static_cast<int>(retests)});
    }
  }
  return slow;
}

double expected_GBps(const Rail& rail, const RailFaults& faults, Pair pair) {
  const int leaf = rail.ports[pair.source].leaf;
  const bool same_leaf = leaf >= 0 && leaf == rail.ports[pair.target].leaf;
  return same_leaf ? faults.port_GBps : faults.crossing_GBps;
}

SlowLink history_of(const Rail& rail, const RailFaults& faults, Pair pair) {
  SlowLink link{.pair = pair, .expected_GBps = expected_GBps(rail, faults, pair)};
  for (const int index : rail.ports[pair.source].flows[outward]) {
    const Flow& flow = rail.flows[index];
    if (flow.pair != pair) continue;
    link.GBps = std::max(link.GBps, flow.GBps);
    if (flow.purpose == Flow::Purpose::retest) ++link.retests;
  }
  return link;
}

/// Static routing makes flows collide by the thousand, so only the slowest pairs are retested.
void find_slow_links(const Rail& rail, const UplinkSearch& uplinks, RailFaults& faults) {
  std::vector<const Flow*> slow;
  for (const Flow& flow : rail.flows) {
    if (flow.purpose == Flow::Purpose::survey &&
        flow.GBps < slow_path_share * expected_GBps(rail, faults, flow.pair) &&
        uplinks.is_clear(flow.pair)) {
      slow.push_back(&flow);
    }
  }
  std::ranges::stable_sort(slow, {}, &Flow::GBps);
  const std::size_t room = std::max(64, rail.size() / 2);
  std::set<Pair> seen;
  for (const Flow* flow : slow) {
    if (!seen.insert(flow->pair).second) continue;
    const SlowLink link = history_of(rail, faults, flow->pair);
    if (link.GBps >= slow_path_share * link.expected_GBps) continue;
    if (seen.size() <= room) {
      faults.links.push_back(link);
    } else {
      ++faults.links_left_out;
    }
  }
}

/// Takes the first `count` of the search's uplinks.
void keep_uplinks(const UplinkSearch& search, std::size_t count, RailFaults& faults) {
  faults.uplinks.assign(search.found().begin(),
                        search.found().begin() + static_cast<std::ptrdiff_t>(count));
  for (std::size_t index = 0; index < count && faults.loading_pairs.empty(); ++index) {
    if (retests_of(faults.uplinks[index]) < retests_wanted) {
      faults.loading_pairs = search.loading_pairs(index);
    }
  }
}

}  // namespace

RailFaults find_faults(const Rail& rail, std::optional<double> oversubscription) {
  RailFaults faults{.port_GBps = healthy_port_GBps(rail)};
  faults.crossing_GBps = faults.port_GBps / oversubscription.value_or(1);
  faults.good = good_ports(rail, slow_port_share * faults.port_GBps);
  faults.ports = slow_ports(rail, faults.good);

  UplinkSearch search(rail, faults.good, faults.crossing_GBps, true);
  if (search.is_everywhere()) {
    // A few uplinks stand for all. Once they are confirmed, only what is slower still is a fault.
    constexpr std::size_t sample = 4;
    keep_uplinks(search, std::min(search.found().size(), sample), faults);
    if (!faults.loading_pairs.empty()) return faults;
    std::vector<double> rates;
    for (const SlowUplink& uplink : search.found()) rates.push_back(uplink.GBps);
    faults.crossing_GBps = median(rates);
    faults.is_oversubscribed = true;
    search = UplinkSearch(rail, faults.good, faults.crossing_GBps, false);
  }
  keep_uplinks(search, search.found().size(), faults);
  find_slow_links(rail, search, faults);
  return faults;
}

}  // namespace ringside
