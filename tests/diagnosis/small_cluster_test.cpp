#include <gmock/gmock.h>

#include "simulation.hpp"
#include "summary.hpp"

namespace ringside::test {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

Simulation with_rare_flaps(int hosts) {
  Simulation cluster(hosts, 1);
  cluster.passing_share = [](Pair ranks, int round) {
    return ranks.source == 2 && round % 7 == 0 ? 0.5 : 1;
  };
  return cluster;
}

TEST(SmallCluster, APortThatSeldomFlapsGetsTheRoundsThatConvictIt) {
  Simulation cluster = with_rare_flaps(4);
  EXPECT_THAT(judged(cluster.probe_network()).judgement.failed, ElementsAre("node2"));
  EXPECT_GT(cluster.rounds(), usual_rounds);
  EXPECT_LT(cluster.rounds(), usual_rounds + spare_rounds);
}

TEST(SmallCluster, GivenRoundsAreNeverExceededAndLeaveSuchAPortUnknown) {
  Simulation cluster = with_rare_flaps(4);
  const Judged diagnosis = judged(cluster.probe_network(usual_rounds));
  EXPECT_EQ(cluster.rounds(), usual_rounds);
  EXPECT_EQ(diagnosis.judgement.verdict, Verdict::unknown);
  EXPECT_THAT(diagnosis.judgement.failed, IsEmpty());
}

TEST(SmallCluster, AnUplinkThatHalvesFlowsOneWayTakesMoreThanTwoFlowsToName) {
  const auto diagnosis_with = [](int hosts, Direction direction) {
    Simulation cluster(hosts, 1);
    cluster.wire_evenly(hosts / 2, true);
    cluster.slow_uplink(1, direction, 0.5);
    return judged(cluster.probe_network());
  };
  EXPECT_THAT(codes_of(diagnosis_with(4, Direction::both)), Contains("slow_uplink"));
  EXPECT_THAT(codes_of(diagnosis_with(8, Direction::send)), Contains("slow_uplink"));
  EXPECT_EQ(diagnosis_with(4, Direction::send).judgement.verdict, Verdict::unknown);
}

TEST(SmallCluster, AHostAloneBelowItsLeafIsNamedForFlappingButNotForItsDistance) {
  for (const std::vector<int>& leaves : {std::vector{0, 0, 1}, {0, 0, 1, 0}}) {
    Simulation flapping(static_cast<int>(leaves.size()), 1);
    flapping.wire(leaves, true);
    flapping.passing_share = [](Pair ranks, int round) {
      return ranks.source == 2 && round % 5 < 2 ? 0.5 : 1;
    };
    EXPECT_THAT(judged(flapping.probe_network()).judgement.failed, ElementsAre("node2"));

    Simulation distant(static_cast<int>(leaves.size()), 1);
    distant.wire(leaves, true);
    ringside::Run run = distant.probe_network();
    for (LinkProbe& probe : run.links) {
      probe.latency_us = probe.source_rank == 2 || probe.target_rank == 2 ? 7 : 2;
    }
    EXPECT_THAT(judged(run, distant.standard).judgement.failed, IsEmpty());
  }
}

/// Where the receiver decides the route, one cable feeds one port.
TEST(SmallCluster, ACableThatFlapsDrainsNobodyBehindIt) {
  for (int seed = 0; seed < 40; ++seed) {
    const int hosts = seed % 2 == 0 ? 4 : 8;
    Simulation cluster(hosts, 1, seed);
    cluster.wire_evenly(hosts / 2, seed % 4 < 2);
    cluster.passing_share = [&](Pair ranks, int round) {
      return ranks.target == 0 && ranks.source >= hosts / 2 && (round + seed) % 5 < 2 ? 0.5 : 1;
    };
    EXPECT_THAT(judged(cluster.probe_network()).judgement.failed, IsEmpty()) << seed;
  }
}

TEST(SmallCluster, TwoPortsThatFlapDoNotDrainTheThirdOfTheirLeaf) {
  for (int seed = 0; seed < 100; ++seed) {
    Simulation cluster(6, 1, seed);
    cluster.wire_evenly(3, true);
    std::mt19937 random(seed);
    cluster.passing_share = [&](Pair ranks, int) {
      return (ranks.source == 1 || ranks.source == 2) && random() % 3 == 0 ? 0.5 : 1;
    };
    EXPECT_THAT(judged(cluster.probe_network()).judgement.failed, Each(AnyOf("node1", "node2")))
        << seed;
  }
}

TEST(SmallCluster, RetestsThatShareANarrowUplinkWithAControlBlameNoPort) {
  for (int seed = 0; seed < 40; ++seed) {
    Simulation cluster(8, 1, seed);
    std::vector leaves{0, 0, 0, 0, 0, 0, 1, 1};
    std::ranges::shuffle(leaves, std::mt19937(seed));
    cluster.wire(leaves, false);
    cluster.slow_uplink(1, Direction::both, 0.5);
    EXPECT_THAT(judged(cluster.probe_network()).judgement.failed, IsEmpty()) << seed;
  }
}

}  // namespace
}  // namespace ringside::test
