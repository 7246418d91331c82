#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/fabric.hpp"
#include "diagnosis/tally.hpp"

// What the probes so far say about the network. The planner and the verdict both read it, so they
// cannot disagree. Rates here are shares of what a healthy port of the rail reaches.

namespace ringside::diagnosis {

/// What else could have slowed a flow. Flows are compared only with others of their setting.
enum Setting : std::uint8_t {
  nearby,    ///< Below one leaf or, if the leaves are not known, between neighbours.
  crossing,  ///< Across the switches, among many others.
  sparse,    ///< A retest, among few others.
};
inline constexpr int settings = 3;

/// How one flow is read.
struct Sample {
  float share = 0;  ///< Of the lower ceiling of its two ends.
  std::uint8_t depth = 0;
  Setting setting = nearby;
  bool is_explained = false;  ///< By other traffic, or by a part that is accused already.
};

struct PortState {
  /// By Way: what it would reach if it had no fault of its own, given its kind and its switch.
  std::array<double, 2> ceiling{1, 1};
  std::array<double, 2> level{1, 1};  ///< By Way: what it reaches when nothing hinders it.
  double others_GBps = 0;             ///< Above 0 if other traffic kept it from being tested.
  bool may_share_fault = false;  ///< It is slow like others, which retests have yet to confirm.
};

/// Ports that are all slow alike, even with each other.
struct Cohort {
  Group group;
  std::array<double, 2> level{};  ///< By Way.
  bool is_whole_hosts = false;    ///< On every rail and not by switch, like hosts of an older kind.
  bool flaps = false;
};

struct PortFault {
  enum class State {
    watched,      ///< Worth a retest, if there is room.
    unconfirmed,  ///< It can be neither blamed nor cleared.
    convicted,
    may_be_busy,   ///< It is slow, but one stream of another job would explain it and another port.
    may_be_cable,  ///< It is slow, but just as a cable between switches makes other flows.
  };

  int port = 0;
  std::array<bool, 2> ways{};
  bool flaps = false;
  State state = State::watched;
  double evidence = 0;
  double share = 0;  ///< Of its ceiling, while it is slow.
  int slow_probes = 0;
  int probes = 0;
  double peers_slow_share = 0;
  int retests = 0;
  bool wants_retest = false;
  bool wants_solitude = false;  ///< Only retests that cannot collide can settle it.
  bool wants_spare_rounds = false;
  std::optional<int> wanted_partner;
  Pair example;
};

struct UplinkFault {
  Group group;
  Way way = outward;
  bool is_one_cable = false;  ///< A few flows are very slow, as against all somewhat.
  bool is_convicted = false;  ///< If not, it wants rounds that load it.
  bool is_likely = false;     ///< Whether it keeps the run from passing even so.
  double share = 0;
  double expected_share = 1;
  Pair example;
};

/// Two good ports that were never fast with each other.
struct LinkFault {
  Pair pair;
  double share = 0;  ///< 0 if nothing ever arrived.
  double expected_share = 1;
  int retests = 0;
  bool is_convicted = false;
};

struct LatencyFault {
  Group group;  ///< One port, or several that share a switch.
  Direction direction = Direction::both;
  double latency_us = 0;
  double peers_us = 0;
  Pair example;
};

/// How flows fare when all of them cross the switches at once.
struct Crossing {
  double mean_share = 1;
  double slow_flow_share = 0;  ///< The share of flows that were slow, beyond that of nearby ones.
  bool is_even = true;         ///< Narrow uplinks slow all flows alike, and collisions do not.
};

struct RailAssessment {
  const Rail* rail = nullptr;
  double healthy_GBps = 0;
  double margin = 0;  ///< A port is slow if it is more than this share below its ceiling.
  double noise = 0;
  std::vector<int> leaves;    ///< By port, as Port::leaf; from the probes if no topology has them.
  std::vector<Group> groups;  ///< The switches, likewise.
  std::vector<PortState> ports;
  std::vector<Sample> samples;  ///< By flow.
  std::vector<int> crowds;      ///< By round: how many flows it had.

  std::vector<Cohort> cohorts;
  std::vector<PortFault> port_faults;
  std::vector<UplinkFault> uplinks;
  std::vector<LinkFault> links;
  std::optional<Crossing> crossing;

  [[nodiscard]] int size() const { return rail->size(); }
  [[nodiscard]] bool is_small() const { return size() <= most_hosts_for_all_pairs; }
  /// So few flows hardly ever collide, however the hosts are wired.
  [[nodiscard]] int most_lone_flows() const { return 1 + size() / 256; }
  [[nodiscard]] bool share_leaf(Pair pair) const {
    return leaves[pair.source] >= 0 && leaves[pair.source] == leaves[pair.target];
  }
  /// Whether the port has yet to show that it can be fast. Two ports cannot be told from the link
  /// between them, which then takes the blame.
  [[nodiscard]] bool is_low(int port, Way way) const {
    return size() > 2 && ports[port].level[way] < (1 - margin) * ports[port].ceiling[way];
  }
  [[nodiscard]] bool has_good_ends(Pair pair) const {
    return !is_low(pair.source, outward) && !is_low(pair.target, inward);
  }
  /// Whether nothing known would slow this flow.
  [[nodiscard]] bool is_open(int flow) const {
    return !samples[flow].is_explained && has_good_ends(rail->flows[flow].pair);
  }
  /// Whether `partner` could show all that `port` can do in `way`.
  [[nodiscard]] bool can_test(int partner, int port, Way way) const {
    const PortState& other = ports[partner];
    return other.others_GBps == 0 && !is_low(partner, opposite(way)) &&
           other.ceiling[opposite(way)] >= (1 - margin / 2) * ports[port].ceiling[way];
  }
};

struct Assessment {
  std::vector<RailAssessment> rails;  ///< As Fabric::rails.
  double noise = 0;                   ///< The standard deviation of an unhindered probe.
  double margin = 0;
};

/// Finds the fewest parts that explain the probes. Each step explains what it can, and leaves the
/// rest to the next: other traffic, what ports share, uplinks, single ports, single links.
Assessment assess(const Fabric& fabric, std::optional<double> oversubscription);

// Its steps, in their order.

Assessment empty_assessment(const Fabric& fabric);
/// Fills in `leaves` and `groups`.
void find_leaves(const Fabric& fabric, Assessment& assessment);
/// Fills in the healthy rates, the noise, the margin, the ports' levels and the samples' settings.
void find_scale(Assessment& assessment);
/// Lowers the ceilings of ports that are slow for a reason that they share.
void find_cohorts(const Fabric& fabric, Assessment& assessment);
void find_narrow_uplinks(double crossing_share, RailAssessment& rail);
void find_uplinks_behind_peers(Assessment& assessment);
/// Tries ports that no known switch joins, but that are often slow in a crowd, as one group.
void try_group(const Group& group, double crossing_share, RailAssessment& rail);
void find_port_faults(double to_convict, double crossing_share, RailAssessment& rail);
void find_link_faults(double to_convict, RailAssessment& rail);
void find_crossing(RailAssessment& rail);
/// These take back convictions for which there is a simpler explanation.
void excuse_ends_of_streams(RailAssessment& rail);
void excuse_ports_behind_cables(RailAssessment& rail);

/// The survey settles these, so the planner does not ask.
std::vector<LatencyFault> latency_faults(const RailAssessment& rail);

/// What the canaries say, by rail.
struct LoadedLatency {
  std::vector<LatencyFault> faults;
  std::vector<bool> is_doubted;  ///< By port: whether it should be a canary again.
};
std::vector<LoadedLatency> loaded_latencies(const Assessment& assessment);

}  // namespace ringside::diagnosis
