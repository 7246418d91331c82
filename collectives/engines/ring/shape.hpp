#pragma once

#include <algorithm>
#include <bit>

#include "collectives/engines/ring/schedule.hpp"
#include "core/units.hpp"

namespace ringside::collectives {

inline constexpr int ring_block_threads = 1024;
inline constexpr int packet_lanes_per_block = 32;

/// How one call's chunks are cut into tiles. Lane i carries tiles i, i + lanes, and so on.
struct Tiling {
  unsigned tile_bytes;
  unsigned lanes;  ///< The launch's further lanes, if it has any, stay idle.
  int blocks;
};

/// How a ring's work is spread. It is the same on all ranks.
struct RingShape {
  int blocks;
  int lanes_per_block;
  unsigned slot_bytes;
  unsigned least_tile_bytes;
  int packet_lanes;
  /// Leaves lanes idle to send fewer messages, for where the host's cost for each sets the pace.
  bool fills_slots = false;

  /// Lanes that are out of step hide each other's waits, so few blocks get more of them. Small
  /// slots stay in the cache.
  static RingShape for_peers(int blocks) {
    return {blocks, std::max(4, lanes_of_each(blocks, 64)),
            (blocks > 16 ? 32U : 64U) * unsigned{KiB}, 4 * KiB, blocks * packet_lanes_per_block};
  }
  /// Through pinned memory, enough tiles are on their way that the link has more to send while a
  /// lane waits or adds. More would only queue ahead of the other direction's acknowledgements.
  /// A CUDA-aware MPI pays more for each message, and wants few and large ones.
  static RingShape for_mpi(int blocks, bool on_gpu) {
    if (on_gpu) return {blocks, 1, 512 * KiB, 64 * KiB, 0};
    return {blocks, lanes_of_each(blocks, 32), eager_tile_bytes, 0, 0, true};
  }
  /// A ring of one sends nothing, so all its lanes share the work, in tiles of any size.
  static RingShape without_edges(int blocks) {
    return {blocks, lanes_of_each(blocks, 32), 1 * GiB, 16 * KiB, 0};
  }
  /// The lanes in each of `blocks` that come nearest to `lanes` in all, from below.
  static int lanes_of_each(int blocks, int lanes) {
    constexpr int barriers_in_a_block = 16;
    return std::bit_floor<unsigned>(std::clamp(lanes / blocks, 1, barriers_in_a_block));
  }

  [[nodiscard]] int lanes() const { return blocks * lanes_per_block; }
  [[nodiscard]] int lane_threads() const { return ring_block_threads / lanes_per_block; }

  /// The lanes in use get about the same number of tiles, so that none finishes alone. The chunk
  /// must not be empty.
  [[nodiscard]] Tiling tiling(std::size_t chunk_bytes) const {
    const std::size_t full_tiles = divide_up(chunk_bytes, slot_bytes);
    const std::size_t turns = divide_up(full_tiles, lanes());
    const std::size_t used = fills_slots ? divide_up(full_tiles, turns) : lanes();
    const std::size_t bytes = std::max<std::size_t>(
        least_tile_bytes, round_up(divide_up(chunk_bytes, turns * used), 512));
    const std::size_t busy = std::min(used, divide_up(chunk_bytes, bytes));
    return {static_cast<unsigned>(bytes), static_cast<unsigned>(busy),
            static_cast<int>(std::min<std::size_t>(blocks, busy))};
  }
};

}  // namespace ringside::collectives
