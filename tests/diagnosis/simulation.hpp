#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/network_plan.hpp"
#include "results/judge/judge.hpp"

namespace ringside::test {

using namespace diagnosis;

/// A run's diagnosis, with what the judge makes of it.
struct Judged : Diagnosis {
  judge::Judgement judgement;
};

inline Judged judged(const Run& run, const judge::Standard& standard = {}) {
  judge::Judgement judgement = judge::judge({&run, 1}, standard);
  return {judgement.diagnoses.empty() ? Diagnosis{} : judgement.diagnoses.front().diagnosis,
          judgement};
}

/// A cluster that exists only as arithmetic, for the real planner and the real inference to work
/// on. A flow gets the least of its two ports, its link and its share of each uplink, times noise.
/// Rates are shares of port_GBps.
class Simulation {
 public:
  static constexpr double port_GBps = 50;

  /// Hosts are node0, node1...; rank = host * rails + rail.
  Simulation(int hosts, int rails, std::uint64_t seed = 1);

  double noise = 0.03;  ///< The standard deviation of every probe.
  double glitches = 0;  ///< The share of probes that something else slows, by up to 60%.
  std::function<double(diagnosis::Pair ranks)> loaded_latency_us;  ///< Without it, no canary runs.
  std::function<double(diagnosis::Pair ranks, int round)>
      passing_share;  ///< For faults that come and go.
  judge::Standard standard;
  int last_round = 1000;  ///< The run is cut short after it.

  void slow_rail(int host, int rail, Direction direction, double share);
  void slow_node(int host, Direction direction, double share);
  void slow_link(int source_rank, int target_rank, double share);
  /// Puts host h below leaf `leaves[h]`, with uplinks that carry all its ports. With `named`, the
  /// standard gets the topology.
  void wire(const std::vector<int>& leaves, bool named);
  void wire_evenly(int hosts_per_leaf, bool named);
  void slow_uplink(int leaf, Direction direction, double share);

  /// These probe, and give the run so far.
  const Run& probe_network(std::optional<int> most_rounds = {});
  /// As a soak does. `before` is called with the number of each step.
  const Run& watch_network(int rounds, const std::function<void(int)>& before);
  const Run& probe_inside();
  [[nodiscard]] Run& run() { return run_; }
  [[nodiscard]] int rounds() const { return rounds_; }

 private:
  std::vector<LinkProbe> probe(const Round& round, std::uint64_t bytes);
  [[nodiscard]] int leaf_of(int rank) const { return leaves_[rank / rails_]; }

  int rails_;
  int rounds_ = 0;
  Run run_;
  std::mt19937_64 random_;
  std::vector<std::array<double, 2>> ports_;    ///< By rank, then by Way.
  std::vector<std::array<double, 2>> uplinks_;  ///< By leaf, then by Way. Each rail has its own.
  std::vector<int> leaves_;
  std::map<Pair, double> links_;
};

/// How the diagnosis did on one random cluster.
struct Trial {
  int faults = 0;
  int found = 0;  ///< With the right kind, host, rail and direction.
  int healthy_blamed = 0;
  int rounds = 0;
  bool in_doubt = false;
  double link_coverage = 0;
};

/// 2,048 hosts of 8 rails below leaves of 32, with 3% noise. Up to 2% of the hosts and of the
/// ports are slow: half of them by exactly 20%, and the others by more. Even seeds give the
/// topology.
Trial large_trial(std::uint64_t seed);

}  // namespace ringside::test
