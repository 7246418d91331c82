#include <gtest/gtest.h>

#include "collectives/engines/ring/shape.hpp"

namespace ringside::collectives {
namespace {

void expect_tilings_fit(const RingShape& shape) {
  for (std::size_t chunk_bytes = 1; chunk_bytes < 8 * GiB; chunk_bytes += 1 + chunk_bytes / 19) {
    SCOPED_TRACE(testing::Message() << shape.blocks << " blocks, " << chunk_bytes << " bytes");
    const Tiling tiling = shape.tiling(chunk_bytes);
    ASSERT_LE(tiling.tile_bytes, shape.slot_bytes);
    ASSERT_EQ(tiling.tile_bytes % 16, 0U);
    ASSERT_GE(tiling.lanes, 1U);
    ASSERT_LE(tiling.blocks, shape.blocks);
    // A lane that was not launched would leave its tiles undone.
    ASSERT_LE(tiling.lanes, tiling.blocks * shape.lanes_per_block);
    ASSERT_LT(std::size_t{tiling.lanes - 1} * tiling.tile_bytes, chunk_bytes);
  }
}

TEST(RingShape, EveryTileFitsItsSlotAndHasALaunchedLane) {
  for (const int blocks : {1, 3, 8, 16, 33, 66}) {
    expect_tilings_fit(RingShape::for_peers(blocks));
    expect_tilings_fit(RingShape::for_mpi(blocks, false));
    expect_tilings_fit(RingShape::for_mpi(blocks, true));
    expect_tilings_fit(RingShape::without_edges(blocks));
  }
}

TEST(RingShape, PinnedEdgesCarryTheFewestMessagesThatFit) {
  const RingShape shape = RingShape::for_mpi(8, false);
  const auto messages = [&](std::size_t chunk_bytes) {
    return divide_up(chunk_bytes, shape.tiling(chunk_bytes).tile_bytes);
  };
  EXPECT_EQ(messages(60 * KiB), 1U);
  EXPECT_EQ(messages(256 * KiB), 5U);
  EXPECT_EQ(messages(4 * MiB), 69U);
  EXPECT_EQ(shape.tiling(4 * MiB).lanes, 23U);
}

TEST(RingShape, WithoutEdgesNoLaneIdlesToSaveMessages) {
  const RingShape shape = RingShape::without_edges(16);
  for (const std::size_t chunk_bytes : {1 * MiB, 2 * MiB, 3 * MiB, 64 * MiB}) {
    EXPECT_EQ(shape.tiling(chunk_bytes).lanes, shape.lanes()) << chunk_bytes;
  }
}

}  // namespace
}  // namespace ringside::collectives
