#include "simulation.hpp"

#include <numeric>
#include <stdexcept>

#include "diagnosis/inside.hpp"

namespace ringside::test {
namespace {

using namespace diagnosis;

std::string host_name(int host) { return "node" + std::to_string(host); }

void scale(std::array<double, 2>& sides, Direction direction, double share) {
  if (direction != Direction::receive) sides[outward] *= share;
  if (direction != Direction::send) sides[inward] *= share;
}

}  // namespace

Simulation::Simulation(int hosts, int rails, std::uint64_t seed)
    : rails_(rails),
      run_{.command = "diagnose", .complete = true, .backend = "cuda", .ranks = hosts * rails},
      random_(seed),
      ports_(hosts * rails, {1, 1}),
      uplinks_(1),
      leaves_(hosts) {
  for (int rank = 0; rank < hosts * rails; ++rank) {
    run_.placement.push_back(
        {.rank = rank, .host = host_name(rank / rails), .local_rank = rank % rails});
  }
}

void Simulation::slow_rail(int host, int rail, Direction direction, double share) {
  scale(ports_[host * rails_ + rail], direction, share);
}

void Simulation::slow_node(int host, Direction direction, double share) {
  for (int rail = 0; rail < rails_; ++rail) slow_rail(host, rail, direction, share);
}

void Simulation::slow_link(int source_rank, int target_rank, double share) {
  links_[{source_rank, target_rank}] = share;
}

void Simulation::wire(const std::vector<int>& leaves, bool named) {
  leaves_ = leaves;
  uplinks_.assign(std::ranges::max(leaves) + 1, {0, 0});
  for (std::size_t host = 0; host < leaves.size(); ++host) {
    for (double& ports : uplinks_[leaves[host]]) ++ports;
    if (!named) continue;
    standard.topology[host_name(static_cast<int>(host))] = {"leaf" + std::to_string(leaves[host]),
                                                            "spine"};
  }
}

void Simulation::wire_evenly(int hosts_per_leaf, bool named) {
  std::vector<int> leaves(leaves_.size());
  for (int host = 0; host < std::ssize(leaves); ++host) leaves[host] = host / hosts_per_leaf;
  wire(leaves, named);
}

void Simulation::slow_uplink(int leaf, Direction direction, double share) {
  scale(uplinks_[leaf], direction, share);
}

std::vector<LinkProbe> Simulation::probe(const Round& round, std::uint64_t bytes) {
  if (rounds_ > last_round) {
    run_.complete = false;
    return {};
  }
  const auto lane = [&](int rank) { return leaf_of(rank) * rails_ + rank % rails_; };
  std::vector<std::array<int, 2>> crossing(uplinks_.size() * rails_);
  std::vector<std::array<int, 2>> roles(ports_.size());
  for (const Pair pair : round.pairs) {
    for (const Way way : both_ways) {
      if (++roles[pair.end(way)][way] > 1) throw std::logic_error("a rank has two partners");
      if (leaf_of(pair.source) != leaf_of(pair.target)) ++crossing[lane(pair.end(way))][way];
    }
  }
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  std::vector<LinkProbe> probes;
  probes.reserve(round.pairs.size());
  for (const Pair pair : round.pairs) {
    const auto link = links_.find(pair);
    double share = link == links_.end() ? 1 : link->second;
    for (const Way way : both_ways) {
      const int rank = pair.end(way);
      share = std::min(share, ports_[rank][way]);
      if (leaf_of(pair.source) == leaf_of(pair.target)) continue;
      share = std::min(share, uplinks_[leaf_of(rank)][way] / crossing[lane(rank)][way]);
    }
    if (passing_share) share *= passing_share(pair, rounds_);
    share *= 1 + noise * normal(random_);
    if (glitches > 0 && uniform(random_) < glitches) share *= 1 - 0.6 * uniform(random_);
    probes.push_back(
        {round.purpose, rounds_, pair.source, pair.target, "nccl", bytes, 5, share * port_GBps});
  }
  for (const Pair pair : loaded_latency_us ? round.canaries : std::vector<Pair>{}) {
    probes.push_back(
        {purpose::canary, rounds_, pair.source, pair.target, "nccl", 0, loaded_latency_us(pair)});
  }
  ++rounds_;
  run_.links.insert(run_.links.end(), probes.begin(), probes.end());
  return probes;
}

const Run& Simulation::probe_network(std::optional<int> most_rounds) {
  std::vector<int> ranks(ports_.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  judge::record_standard(standard, run_);
  diagnosis::probe_network(Fabric(run_, ranks, standard.topology), standard.oversubscription,
                           std::bind_front(&Simulation::probe, this), most_rounds);
  return run_;
}

const Run& Simulation::watch_network(int rounds, const std::function<void(int)>& before) {
  std::vector<int> ranks(ports_.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  NetworkPlan plan(Fabric(run_, ranks, {}), {}, rounds, true);
  for (int step = 0; before(step), plan.advance(std::bind_front(&Simulation::probe, this));
       ++step) {
  }
  return run_;
}

const Run& Simulation::probe_inside() {
  judge::record_standard(standard, run_);
  diagnosis::probe_inside(run_.placement, true, std::bind_front(&Simulation::probe, this));
  return run_;
}

Trial large_trial(std::uint64_t seed) {
  constexpr int hosts = 2048;
  constexpr int rails = 8;
  constexpr int whole_node = -1;
  std::mt19937_64 random(~seed);
  std::uniform_real_distribution<double> uniform;
  Simulation cluster(hosts, rails, seed);
  cluster.wire_evenly(32, seed % 2 == 0);

  const double faulty_share = std::min(0.025 * uniform(random), 0.02);
  std::map<std::pair<std::string, int>, Direction> planted;
  const auto plant = [&](int host, int rail) {
    if (uniform(random) >= faulty_share) return false;
    const auto direction = static_cast<Direction>(random() % 3);
    const double share = random() % 2 == 0 ? 0.8 : 0.8 * uniform(random);
    if (rail == whole_node) {
      cluster.slow_node(host, direction, share);
    } else {
      cluster.slow_rail(host, rail, direction, share);
    }
    planted[{host_name(host), rail}] = direction;
    return true;
  };
  for (int host = 0; host < hosts; ++host) {
    if (plant(host, whole_node)) continue;
    for (int rail = 0; rail < rails; ++rail) plant(host, rail);
  }

  const Judged diagnosis = judged(cluster.probe_network());
  Trial trial{.faults = static_cast<int>(planted.size()),
              .rounds = cluster.rounds(),
              .link_coverage = diagnosis.link_coverage.value_or(0)};
  for (const Suspect& suspect : diagnosis.suspects) {
    const std::string& host = suspect.hosts.front();
    const int rail = suspect.ranks.empty() ? whole_node : suspect.ranks.front() % rails;
    const auto fault = planted.find({host, rail});
    if (suspect.finding.blames != Blame::hosts ||
        (fault == planted.end() && !planted.contains({host, whole_node}))) {
      ++trial.healthy_blamed;
    } else if (fault != planted.end() && fault->second == suspect.direction) {
      ++trial.found;
    }
  }
  trial.in_doubt =
      std::ranges::count(diagnosis.judgement.findings, "not_confirmed", &Finding::code) > 0;
  return trial;
}

}  // namespace ringside::test
