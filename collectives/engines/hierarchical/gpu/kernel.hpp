#pragma once

#include <array>

#include "collectives/engines/engines.hpp"
#include "collectives/engines/ring/gpu/kernels.hpp"

namespace ringside::collectives {

// Each local rank has a ring through the hosts, which carries the chunks of that ring's ranks. The
// ring's input is the reduction of a host's inputs, read from the mates as each tile needs it, and
// each finished tile is written to all of them. So the three phases overlap tile by tile.

inline constexpr int most_mates = 16;

/// What one lane keeps in its rank's PeerMemory. It begins as zeros.
struct LaneControl {
  std::array<Flag, most_mates> arrivals;  ///< Raised by the same lane of each mate.
  std::uint64_t meetings;
  LaneCounts counts;
};

struct HierarchicalLaunch {
  /// The PeerMemory of this rank and then of its mates, from the next rail on. It starts with a
  /// LaneControl for each lane.
  std::array<std::byte*, most_mates> mates;
  int rail;
  int rails;
  const int* rank_at_position;
  std::size_t input_offset;
  std::size_t output_offset;
  RingSchedule schedule;
  Chunking chunking;
  Reduction reduction;
  SpinLimit limit;
  LaneSetup lanes;
};

void load_hierarchical_kernel();
void launch_hierarchical(const HierarchicalLaunch& launch, cudaStream_t stream);

}  // namespace ringside::collectives
