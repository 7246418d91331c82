#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/probes/gpu/parts/bf16.cuh"
#include "kernels/probes/gpu/parts/mma.cuh"

namespace ringside::probes {

/// A tile of bf16 in shared memory, in chunks of 16 bytes. Each row permutes its chunks in its own
/// way, so that a column of eight chunks covers all 32 banks without any padding.
template <int rows, int columns>
class SharedTile {
  static_assert(columns % 64 == 0, "the permutation works within eight chunks");
  static constexpr int row_chunks = columns / Eight::count;

 public:
  /// Starts a copy, shared by the block's `threads`, that passes through no register. What lies
  /// beyond the valid rows and columns becomes zero.
  template <int threads>
  __device__ void start_load(const bf16* source, int pitch, int valid_rows,
                             int valid_columns = columns) {
    static_assert(rows * row_chunks % threads == 0);
#pragma unroll
    for (int turn = 0; turn < rows * row_chunks / threads; ++turn) {
      const unsigned index = turn * threads + threadIdx.x % threads;
      const int row = index / row_chunks;
      const int column = index % row_chunks * Eight::count;
      const bool valid = row < valid_rows && column < valid_columns;
      start_copy(at(row, column), valid ? source + row * pitch + column : source, valid);
    }
  }

  /// Each of these reads the 16 by 16 values whose corner is at `row` and `column`.
  [[nodiscard]] __device__ Operand left_operand(int row, int column) const {
    return load_blocks<false>(at(row + lane() % 16, column + lane() / 16 * 8));
  }
  /// For a product that sums along the tile's rows, as with keys or a layer's weights.
  [[nodiscard]] __device__ Operand right_operand_of_rows(int row, int column) const {
    return load_blocks<false>(at(row + lane() / 16 * 8 + lane() % 8, column + lane() / 8 % 2 * 8));
  }
  /// For a product that sums down the tile's columns, as with values.
  [[nodiscard]] __device__ Operand right_operand_of_columns(int row, int column) const {
    return load_blocks<true>(at(row + lane() % 16, column + lane() / 16 * 8));
  }

 private:
  [[nodiscard]] __device__ const uint4* at(unsigned row, unsigned column) const {
    return &chunks_[row][(column / Eight::count) ^ (row % 8)];
  }

  __device__ static void start_copy(const uint4* target, const bf16* source, bool valid) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(target)), "l"(source), "r"(valid ? 16 : 0)
                 : "memory");
#endif
  }

  uint4 chunks_[rows][row_chunks];
};

/// Calls `use(step, stage)` for each step, while the loads of the next `stages - 1` steps, begun
/// in order by `start_load(step, stage)`, are on their way. The launch provides the stages as
/// dynamic shared memory.
template <typename Stage, int stages, typename Load, typename Use>
__device__ void pipeline(int steps, Load start_load, Use use) {
  extern __shared__ __align__(128) uint4 stage_memory[];
  auto* const ring = reinterpret_cast<Stage*>(stage_memory);
  const auto start = [&](int step) {
    if (step < steps) start_load(step, ring[step % stages]);
    __pipeline_commit();  // Even an empty group, so that the count below holds to the end.
  };
#pragma unroll 1
  for (int step = 0; step < stages - 1; ++step) start(step);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    __pipeline_wait_prior(stages - 2);
    // Now every thread's part of this step has arrived, and all have left the last step's stage.
    __syncthreads();
    start(step + stages - 1);
    use(step, ring[step % stages]);
  }
}

}  // namespace ringside::probes
