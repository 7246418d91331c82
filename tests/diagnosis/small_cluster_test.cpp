#include <gmock/gmock.h>

#include "simulation.hpp"
#include "summary.hpp"

namespace ringside::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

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

TEST(SmallCluster, AnUplinkThatHalvesTwoFlowsIsNamedOnlyIfItDoesSoBothWays) {
  const auto codes_with = [](Direction direction) {
    Simulation cluster(4, 1);
    cluster.wire_evenly(2, true);
    cluster.slow_uplink(1, direction, 0.5);
    return codes_of(judged(cluster.probe_network()));
  };
  EXPECT_THAT(codes_with(Direction::both), Contains("slow_uplink"));
  EXPECT_THAT(codes_with(Direction::send), Not(Contains("slow_uplink")));
  EXPECT_THAT(codes_with(Direction::send), Contains("flows_collide"));
}

}  // namespace
}  // namespace ringside::test
