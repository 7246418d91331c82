#include "kernels/probes/residency.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"

namespace ringside::probes {

Residency residency_of(const BlockNeeds& block, const Multiprocessor& room) {
  constexpr int warp_threads = 32;
  constexpr int register_granule = 256;
  constexpr int shared_granule = 128;
  constexpr int schedulers = 4;  // Each has a quarter of the registers, for whole warps.

  const int warps = divide_up(block.threads, warp_threads);
  const int warp_registers = round_up(block.registers_per_thread * warp_threads, register_granule);
  const int warps_by_registers = room.registers / schedulers / warp_registers * schedulers;
  const int shared_bytes =
      round_up(std::max(block.shared_bytes + room.reserved_bytes_per_block, 1), shared_granule);
  return std::ranges::min(
      {Residency{room.threads / warp_threads / warps, "threads"}, Residency{room.blocks, "blocks"},
       Residency{warps_by_registers / warps, "registers"},
       Residency{room.shared_bytes / shared_bytes, "shared memory"}},
      {}, &Residency::blocks);
}

}  // namespace ringside::probes
