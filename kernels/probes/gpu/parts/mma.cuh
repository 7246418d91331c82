#pragma once

#include <cstdint>

#include "kernels/probes/gpu/parts/reduce.cuh"

/// Tensor cores as one warp drives them, from Ampere on. Each matrix is spread over the warp's
/// registers in fragments.
namespace ringside::probes {

/// 16 rows by 8 columns of sums. Elements 0 and 1 are neighbours in row fragment_row(), starting
/// at fragment_column(). Elements 2 and 3 are the same columns, eight rows down.
using Sums = float[4];

/// 16 by 16 values of bf16, in pairs. As a left operand it is laid out like two Sums side by side.
/// As a right operand, pairs 0 and 1 make the first 8 columns, and pairs 2 and 3 the rest.
struct Operand {
  std::uint32_t pairs[4];
};

__device__ inline int fragment_row() { return lane() / 4; }
__device__ inline int fragment_column() { return lane() % 4 * 2; }

__device__ inline void multiply_add(Sums& sums, const Operand& a, std::uint32_t b0,
                                    std::uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b0), "r"(b1));
#endif
}

/// Adds a 16 by 16 by 16 product to its left and right halves.
__device__ inline void multiply_add(Sums& left, Sums& right, const Operand& a, const Operand& b) {
  multiply_add(left, a, b.pairs[0], b.pairs[1]);
  multiply_add(right, a, b.pairs[2], b.pairs[3]);
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Loads four 8 by 8 blocks from shared memory. Each lane names one row of one block.
template <bool transposed>
__device__ Operand load_blocks([[maybe_unused]] const uint4* row) {
  Operand blocks{};
#if __CUDA_ARCH__ >= 800
  auto& [p0, p1, p2, p3] = blocks.pairs;
  if constexpr (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(p0), "=r"(p1), "=r"(p2), "=r"(p3)
                 : "r"(shared_address(row)));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(p0), "=r"(p1), "=r"(p2), "=r"(p3)
                 : "r"(shared_address(row)));
  }
#endif
  return blocks;
}

}  // namespace ringside::probes
