#include "core/bandwidth_model.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace ringside {
namespace {

TEST(BandwidthModel, BusFactorsAreThoseOfNcclTests) {
  using enum Collective;
  EXPECT_DOUBLE_EQ(bus_factor(all_reduce, 8), 1.75);
  EXPECT_DOUBLE_EQ(bus_factor(all_reduce, 1), 0);
  for (const Collective shared : {all_gather, reduce_scatter, alltoall, gather, scatter}) {
    EXPECT_DOUBLE_EQ(bus_factor(shared, 8), 0.875);
  }
  for (const Collective whole : {broadcast, reduce, sendrecv}) {
    EXPECT_DOUBLE_EQ(bus_factor(whole, 8), 1);
  }
}

TEST(BandwidthModel, TheBoundIsHopsPlusTheWiresTime) {
  // 6 hops of 5 us, and 1.5 GB at 50 GB/s.
  EXPECT_DOUBLE_EQ(ring_bound_us(Collective::all_reduce, 4, 1e9, {5, 50}), 30'030);
  EXPECT_DOUBLE_EQ(ring_bound_us(Collective::all_gather, 4, 1e9, {5, 50}), 15'015);
}

TEST(BandwidthModel, TheSlowestEdgeSetsThePace) {
  const std::vector<LinkProbe> edges{{.latency_us = 2, .bandwidth_GBps = 400},
                                     {.latency_us = 4, .bandwidth_GBps = 25}};
  const LinkSpeed pace = ring_pace(edges).value_or(LinkSpeed{});
  EXPECT_DOUBLE_EQ(pace.bandwidth_GBps, 25);
  EXPECT_DOUBLE_EQ(pace.hop_us, 3);
  EXPECT_FALSE(ring_pace({}));
}

}  // namespace
}  // namespace ringside
