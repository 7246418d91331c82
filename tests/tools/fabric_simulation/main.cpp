// Runs the planner and the inference of `diagnose` on simulated fat trees, one condition after
// another. It fails if a healthy host is excluded in more than 1 run in 1,000, if a run takes more
// than 80 rounds (200 up to 8 hosts), or if a condition is answered rightly in fewer than 95 runs
// in 100. The time is printed, not judged. Odd seeds lack the topology; the seed also picks the
// tree and its routing.
//
// usage: fabric_simulation RUNS HOSTS [CONDITIONS [FIRST_SEED [SETTING=VALUE...]]]
//
// CONDITIONS is "all", or names with commas between. A setting fixes one trait of every tree.

#include <fmt/core.h>

#include <ctime>
#include <functional>
#include <map>
#include <stdexcept>

#include "core/text.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/network_plan.hpp"
#include "fat_tree.hpp"

namespace ringside::test {
namespace {

using diagnosis::Diagnosis;
using diagnosis::Suspect;

std::string host_name(int host) { return fmt::format("n{}", host); }

/// One run: where its fault goes, and what may be excluded for it.
struct Trial {
  FatTree tree;
  std::uint64_t seed;
  int host = 0;
  int rail = 0;
  std::set<std::string> faulty;
  std::map<int, std::string> models;  ///< By host, where the machine's model is known.

  TreePort& faulty_port() {
    faulty.insert(host_name(host));
    return tree.ports[host * tree.shape.rails + rail];
  }
  /// Sending, receiving or both.
  [[nodiscard]] std::array<bool, 2> ways() const { return {seed % 3 != 0, seed % 3 != 1}; }
  void slow_port(double share) {
    for (const int way : {0, 1}) faulty_port().share[way] *= ways()[way] ? share : 1;
  }
  [[nodiscard]] bool has_topology() const { return seed % 2 == 0; }
};

bool has_code(const Diagnosis& diagnosis, std::string_view code) {
  return std::ranges::count(diagnosis.findings, code, &Finding::code) > 0;
}

bool passes(const Trial& /*trial*/, const Diagnosis& diagnosis) {
  return std::ranges::none_of(diagnosis.findings, [](const Finding& finding) {
    return finding.severity == Severity::failure || finding.withholds_pass;
  });
}

using Answer = std::function<bool(const Trial&, const Diagnosis&)>;

Answer names_port(std::string_view code) {
  return [code](const Trial& trial, const Diagnosis& diagnosis) {
    const std::vector rank{trial.host * trial.tree.shape.rails + trial.rail};
    if (trial.tree.shape.rails == 1) {
      return diagnosis.suspects.size() == 1 &&
             diagnosis.suspects[0].finding.code == (code == "slow_rail" ? "slow_node" : code);
    }
    return diagnosis.suspects.size() == 1 && diagnosis.suspects[0].finding.code == code &&
           diagnosis.suspects[0].ranks == rank;
  };
}

/// By its name or, without the topology, by most of its hosts and few others.
Answer names_leaf(std::string_view code) {
  return [code](const Trial& trial, const Diagnosis& diagnosis) {
    if (diagnosis.suspects.size() != 1 || diagnosis.suspects[0].finding.code != code) return false;
    const Suspect& suspect = diagnosis.suspects[0];
    const int leaf = trial.tree.leaf_of(trial.host);
    // The same traffic passes through the uplinks of two leaves.
    if (code == "slow_uplink" && 2 * trial.tree.shape.leaf_hosts >= trial.tree.shape.hosts) {
      return !suspect.alternative.empty();
    }
    if (trial.has_topology()) return suspect.part == fmt::format("leaf{}", leaf);
    const auto below = std::ranges::count_if(suspect.hosts, [&](const std::string& name) {
      return trial.tree.leaf_of(std::stoi(name.substr(1))) == leaf;
    });
    return 4 * below >=
           3 * std::max<std::ptrdiff_t>(trial.tree.shape.leaf_hosts, std::ssize(suspect.hosts));
  };
}

struct Condition {
  std::string_view name;
  std::function<void(TreeShape&, std::uint64_t seed)> shape;
  std::function<void(Trial&)> plant;
  Answer is_right;
};

void collide(TreeShape& shape, std::uint64_t seed) {
  shape.routing = seed / 2 % 2 == 0 ? Routing::fixed_hash : Routing::changing_hash;
}

void any_routing(TreeShape& shape, std::uint64_t seed) {
  if (seed % 5 < 3) collide(shape, seed);
}

auto with_noise(double noise, bool has_heavy_tails = false) {
  return [=](TreeShape& shape, std::uint64_t seed) {
    any_routing(shape, seed);
    shape.noise = noise;
    shape.has_heavy_tails = has_heavy_tails;
  };
}

/// Nothing but the figures says which hosts share a leaf, and the uplinks carry half.
void scramble(TreeShape& shape, std::uint64_t seed) {
  any_routing(shape, seed);
  shape.is_shuffled = true;
  if (seed % 7 < 2) shape.leaf_cables /= 2;
}

void halve_leaf(Trial& trial) {
  FatTree& tree = trial.tree;
  for (int host = 0; host < tree.shape.hosts; ++host) {
    if (tree.leaf_of(host) != tree.leaf_of(trial.host)) continue;
    tree.ports[host * tree.shape.rails + trial.rail].share = {0.5, 0.5};
  }
}

/// A quarter of the hosts, scattered or side by side, with their model known or not.
void age_hosts(Trial& trial) {
  const int hosts = trial.tree.shape.hosts;
  for (int host = 0; host < hosts; ++host) {
    if (trial.seed % 3 == 0 ? host % 4 != 1 : host >= hosts / 4) continue;
    if (trial.seed % 7 < 3) trial.models[host] = "older";
    for (int rail = 0; rail < trial.tree.shape.rails; ++rail) {
      trial.tree.ports[host * trial.tree.shape.rails + rail].share = {0.5, 0.5};
    }
  }
}

void slow_one_cable(Trial& trial) {
  trial.tree.slow_cable(trial.rail, trial.tree.leaf_of(trial.host), 1, 0.1);
}

std::vector<Condition> healthy_conditions() {
  const auto nothing = [](Trial&) {};
  const auto warns_once = [](const Trial& trial, const Diagnosis& diagnosis) {
    return passes(trial, diagnosis) && diagnosis.findings.size() == 1 &&
           has_code(diagnosis, "flows_collide");
  };
  const auto spread = [](TreeShape& shape, std::uint64_t) { shape.port_spread = 0.02; };
  // Older hosts that fill one leaf cannot be told from a slow switch.
  const auto accuses_nobody = [](const Trial& trial, const Diagnosis& diagnosis) {
    const bool fill_leaf =
        trial.models.empty() && 4 * trial.tree.shape.leaf_hosts == trial.tree.shape.hosts;
    return diagnosis.suspects.size() <= (fill_leaf ? 1U : 0U);
  };
  const auto stream = [](Trial& trial) {
    const int rails = trial.tree.shape.rails;
    trial.tree.ports[trial.host * rails + trial.rail].others[0] = 0.5;
    trial.tree.ports[(trial.host + 9) % trial.tree.shape.hosts * rails + trial.rail].others[1] =
        0.5;
  };
  const auto is_busy = [](const Trial&, const Diagnosis& diagnosis) {
    return diagnosis.suspects.empty() && has_code(diagnosis, "port_busy");
  };
  return {{"noise-5", with_noise(0.05), nothing, passes},
          {"noise-10", with_noise(0.1), nothing, passes},
          {"heavy-tails", with_noise(0.05, true), nothing, passes},
          {"uneven-ports", spread, nothing, passes},
          {"collisions", collide, nothing, warns_once},
          {"scrambled", scramble, nothing, passes},
          {"older-kind", any_routing, age_hosts, accuses_nobody},
          {"other-traffic", any_routing, stream, is_busy}};
}

std::vector<Condition> faulty_conditions() {
  const auto flap = [](Trial& trial) {
    trial.faulty_port().flaps = trial.ways();
    trial.faulty_port().flap_rounds = static_cast<int>(trial.seed / 3 % 3 * 3);
  };
  const auto lose_cables = [](Trial& trial) {
    for (int cable = 0; cable < trial.tree.shape.leaf_cables * 3 / 4; ++cable) {
      trial.tree.slow_cable(trial.rail, trial.tree.leaf_of(trial.host), cable, 0);
    }
  };
  const auto cut = [](Trial& trial) {
    for (int step = 1; step <= 2; ++step) {
      trial.tree.cut_hosts.insert(std::minmax(trial.host, trial.host ^ step));
    }
  };
  const auto names_paths = [](const Trial&, const Diagnosis& diagnosis) {
    return !diagnosis.suspects.empty() &&
           std::ranges::all_of(diagnosis.suspects, [](const auto& one) {
             return one.finding.code == "path_unreachable";
           });
  };
  const auto slow_by = [](double share) { return [=](Trial& trial) { trial.slow_port(share); }; };
  const auto is_safe = [](const Trial&, const Diagnosis&) { return true; };
  return {{"port-10", any_routing, slow_by(0.9), names_port("slow_rail")},
          {"port-30-collisions", collide, slow_by(0.7), names_port("slow_rail")},
          {"port-30-heavy-tails", with_noise(0.05, true), slow_by(0.7), names_port("slow_rail")},
          {"port-30-scrambled", scramble, slow_by(0.7), names_port("slow_rail")},
          {"flapping", any_routing, flap, names_port("flapping_port")},
          {"flapping-heavy-tails", with_noise(0.03, true), flap, names_port("flapping_port")},
          {"latency", any_routing, [](Trial& trial) { trial.faulty_port().latency_factor = 10; },
           names_port("slow_latency")},
          {"leaf", any_routing, halve_leaf, names_leaf("slow_switch")},
          {"leaf-scrambled", scramble, halve_leaf, names_leaf("slow_switch")},
          {"cable", collide, slow_one_cable, names_leaf("slow_uplink")},
          {"cable-scrambled-drains-none", scramble, slow_one_cable, is_safe},
          {"cables-down", any_routing, lose_cables, names_leaf("slow_uplink")},
          {"cut-path", any_routing, cut, names_paths}};
}

Run run_of(const Trial& trial, diagnosis::Topology& topology) {
  const FatTree& tree = trial.tree;
  Run run{.command = "diagnose", .complete = true, .ranks = std::ssize(tree.ports)};
  for (int rank = 0; rank < *run.ranks; ++rank) {
    const int host = rank / tree.shape.rails;
    run.placement.push_back(
        {.rank = rank,
         .host = host_name(host),
         .local_rank = rank % tree.shape.rails,
         .gpu_name = trial.models.contains(host) ? "NVIDIA A100" : "NVIDIA H100"});
    if (!trial.has_topology()) continue;
    topology[host_name(host)] = {fmt::format("leaf{}", tree.leaf_of(host)),
                                 fmt::format("pod{}", tree.pod_of(host)), "core"};
  }
  return run;
}

Diagnosis diagnosis_of(Trial& trial) {
  diagnosis::Topology topology;
  Run run = run_of(trial, topology);
  run.links.reserve(trial.tree.ports.size() * 30);
  int number = 0;
  const auto probe = [&](const diagnosis::Round& round, std::uint64_t bytes) {
    std::vector<Transfer> transfers;
    for (const auto& pairs : {round.pairs, round.canaries}) {
      for (const diagnosis::Pair pair : pairs) transfers.push_back({pair.source, pair.target});
    }
    trial.tree.run(transfers);
    std::vector<LinkProbe> probes;
    probes.reserve(transfers.size());
    for (const Transfer& one : std::span(transfers).first(round.pairs.size())) {
      probes.push_back(
          {round.purpose, number, one.source, one.target, "", bytes, one.latency_us, one.GBps});
      for (const int way : {0, 1}) {
        const double others = trial.tree.ports[way == 0 ? one.source : one.target].others[way];
        if (others == 0) continue;
        probes.push_back(
            {way == 0 ? diagnosis::purpose::others_at_source : diagnosis::purpose::others_at_target,
             number, one.source, one.target, "", 0, 0, others * FatTree::full_GBps});
      }
    }
    for (const Transfer& one : std::span(transfers).subspan(round.pairs.size())) {
      probes.push_back(
          {diagnosis::purpose::canary, number, one.source, one.target, "", 0, one.latency_us});
    }
    ++number;
    run.links.insert(run.links.end(), probes.begin(), probes.end());
    return probes;
  };
  std::vector<int> ranks;
  ranks.reserve(run.placement.size());
  for (const RankPlace& place : run.placement) ranks.push_back(place.rank);
  diagnosis::probe_network(diagnosis::Fabric(run, ranks, topology), {}, probe);
  return diagnosis::diagnose(run, topology);
}

void apply_setting(std::string_view setting, TreeShape& shape) {
  const std::string_view name = setting.substr(0, setting.find('='));
  const double value = parse_number<double>(setting.substr(setting.find('=') + 1)).value_or(-1);
  const std::map<std::string_view, double*> numbers{
      {"noise", &shape.noise},         {"port_spread", &shape.port_spread},
      {"loss", &shape.loss},           {"latency_noise", &shape.latency_noise},
      {"switch_us", &shape.switch_us}, {"queue_us", &shape.queue_us}};
  const std::map<std::string_view, bool*> switches{{"latency", &shape.reports_latency},
                                                   {"max_min", &shape.is_max_min_fair},
                                                   {"heavy_tails", &shape.has_heavy_tails},
                                                   {"shuffled", &shape.is_shuffled}};
  if (value >= 0 && numbers.contains(name)) {
    *numbers.at(name) = value;
  } else if (value >= 0 && switches.contains(name)) {
    *switches.at(name) = value > 0;
  } else if (value >= 1 && name == "rails") {
    shape.rails = static_cast<int>(value);
  } else if (value >= 2 && name == "leaf_hosts") {
    shape.leaf_hosts = shape.leaf_cables = static_cast<int>(value);
  } else if (value >= 2 && name == "leaf_cables") {
    shape.leaf_cables = static_cast<int>(value);
  } else if (setting == "routing=destination") {
    shape.routing = Routing::destination;
  } else {
    throw std::invalid_argument(fmt::format("there is no setting {}\n", setting));
  }
}

/// What the command line asks for.
struct Campaign {
  int runs = 0;
  int hosts = 0;
  int first_seed = 0;
  std::vector<std::string_view> settings;
};

Trial trial_of(const Condition& condition, const Campaign& campaign, std::uint64_t seed) {
  const int hosts = campaign.hosts;
  const std::array leaf_sizes = hosts <= 64 ? std::array{8, 16} : std::array{32, 16};
  const int leaf_hosts = std::min(leaf_sizes.at(seed / 4 % 2), std::max(hosts / 2, 1));
  TreeShape shape{.hosts = hosts, .leaf_hosts = leaf_hosts, .leaf_cables = leaf_hosts};
  if (seed % 11 < 4) shape.pod_leaves = hosts <= 64 ? 2 : 8;
  condition.shape(shape, seed);
  for (const std::string_view setting : campaign.settings) apply_setting(setting, shape);
  std::mt19937_64 random(~seed);
  Trial trial{FatTree(shape, seed), seed, static_cast<int>(random() % hosts),
              static_cast<int>(random() % shape.rails)};
  condition.plant(trial);
  return trial;
}

struct Totals {
  int runs = 0;
  int false_exclusions = 0;
  bool has_failed = false;
};

void try_condition(const Condition& condition, const Campaign& campaign, Totals& totals) {
  const int runs = campaign.runs;
  int right = 0;
  int false_exclusions = 0;
  int most_rounds = 0;
  double longest_s = 0;
  for (int seed = campaign.first_seed; seed < campaign.first_seed + runs; ++seed) {
    Trial trial = trial_of(condition, campaign, seed);
    const std::clock_t start = std::clock();
    const Diagnosis diagnosis = diagnosis_of(trial);
    longest_s = std::max(longest_s, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    most_rounds = std::max(most_rounds, diagnosis.network_rounds);
    const bool drains = std::ranges::any_of(diagnosis.suspects, [&](const Suspect& suspect) {
      return suspect.finding.blames == Blame::hosts &&
             !trial.faulty.contains(suspect.hosts.front());
    });
    false_exclusions += drains ? 1 : 0;
    if (!drains && condition.is_right(trial, diagnosis)) {
      ++right;
      continue;
    }
    fmt::print(stderr, "  {} seed {}, fault at n{} rail {}, {} rounds{}:\n", condition.name, seed,
               trial.host, trial.rail, diagnosis.network_rounds, drains ? ", false exclusion" : "");
    for (const Finding& finding :
         std::span(diagnosis.findings).first(std::min<std::size_t>(diagnosis.findings.size(), 3))) {
      fmt::print(stderr, "    {} [{} hosts]: {:.170}\n", finding.code, finding.hosts.size(),
                 finding.message);
    }
  }
  fmt::print("{:<28}{:>6}{:>7}{:>17}{:>13}{:>11.2f}\n", condition.name, runs, right,
             false_exclusions, most_rounds, longest_s);
  totals.runs += runs;
  totals.false_exclusions += false_exclusions;
  const int allowed_rounds = campaign.hosts <= 8 ? 200 : 80;
  totals.has_failed = totals.has_failed || 100 * right < 95 * runs || most_rounds > allowed_rounds;
}

}  // namespace
}  // namespace ringside::test

int main(int argc, char** argv) try {
  using namespace ringside::test;
  const auto number = [&](int at) {
    return at < argc ? ringside::parse_number<int>(argv[at]).value_or(0) : 0;
  };
  if (number(1) <= 0 || number(2) < 3) {
    fmt::print(
        stderr,
        "usage: fabric_simulation RUNS HOSTS [CONDITIONS [FIRST_SEED [SETTING=VALUE...]]]\n");
    return 2;
  }
  const std::string_view names = argc > 3 ? argv[3] : "all";
  const std::vector<std::string_view> wanted = ringside::split(names, ',');
  const Campaign campaign{number(1), number(2), number(4), {argv + std::min(argc, 5), argv + argc}};
  fmt::print("Simulation of {} hosts\n{:<28}{:>6}{:>7}{:>17}{:>13}{:>11}\n", number(2), "condition",
             "runs", "right", "false exclusions", "most rounds", "longest s");
  Totals totals;
  for (const auto& conditions : {healthy_conditions(), faulty_conditions()}) {
    for (const Condition& condition : conditions) {
      if (names != "all" && std::ranges::count(wanted, condition.name) == 0) continue;
      try_condition(condition, campaign, totals);
    }
  }
  return totals.runs == 0 || totals.has_failed || 1000 * totals.false_exclusions > totals.runs ? 1
                                                                                               : 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
