#pragma once

#include <cstdint>

#include "harness/workload.hpp"
#include "kernels/probes/probe.hpp"

namespace ringside::probes {

/// The least that a probe's form must move to and from device memory, and compute. Data that is
/// read twice within one kernel counts once, and a multiply-add is two FLOPs. The bytes of L2Read
/// depend on the card, and are left at zero.
Cost cost_of(const Probe& probe);

/// About how much device memory the probe allocates.
std::uint64_t footprint_bytes(const Probe& probe);

int size_of(BlasType type);

struct KvCache {
  std::uint64_t layers = 1;
  std::uint64_t kv_heads = 1;
  std::uint64_t head_size = 1;
  std::uint64_t tokens = 1;
  BlasType type = BlasType::bf16;

  /// Keys and values together.
  [[nodiscard]] std::uint64_t bytes() const {
    return 2 * layers * kv_heads * head_size * tokens * size_of(type);
  }
};

/// The size of one layer's cache for the whole batch, latent or not.
std::uint64_t cache_bytes(const AttentionShape& shape);

/// Into how many turns shared memory splits a warp's read of words that lie `pitch` apart.
int bank_conflict_ways(int pitch);

}  // namespace ringside::probes
