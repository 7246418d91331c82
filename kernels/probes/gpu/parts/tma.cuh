#pragma once

#include "cuda/gpu/grid.cuh"
#include "kernels/probes/gpu/parts/bf16.cuh"
#include "kernels/probes/gpu/parts/mma.cuh"
#include "kernels/probes/gpu/parts/tensor_map.hpp"

/// Hopper's copy engine (TMA): one thread asks for a whole panel, and a barrier counts its bytes.
/// Call all this only from code that is compiled for sm_90a.
namespace ringside::probes {

/// Its 16-byte chunks are permuted as in SharedTile, in a pattern that repeats every 1024 bytes.
template <int rows>
struct alignas(1024) Panel {
  bf16 values[rows][panel_columns];
};

/// Dynamic shared memory is not promised that alignment, so a launch asks for this much.
template <typename Layout>
inline constexpr std::size_t aligned_shared_bytes = sizeof(Layout) + alignof(Layout);

template <typename Layout>
__device__ Layout& aligned_shared() {
  extern __shared__ char panel_memory[];
  const std::uint32_t address = shared_address(panel_memory);
  return *reinterpret_cast<Layout*>(panel_memory + (round_up(address, alignof(Layout)) - address));
}

/// Completes a phase each time that its arrivals, and the bytes announced to it, have all come.
class Barrier {
 public:
  /// One thread calls it, before a __syncthreads.
  __device__ void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");  // For the copy engine's sake.
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }
  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }
  /// Waits for the end of `phase`, counted from 0; phase -1 has always ended.
  __device__ void wait(int phase) {
    while (!has_ended(phase)) {
    }
  }
  /// The same, but on a card whose copies never arrive it fails the kernel rather than hang.
  __device__ void wait_or_fail(int phase) {
    constexpr std::uint64_t patience_ns = 10'000'000'000;
    if (has_ended(phase)) return;
    const std::uint64_t start_ns = device_clock_ns();
    while (!has_ended(phase)) {
      if (device_clock_ns() - start_ns > patience_ns) __trap();
    }
  }
  [[nodiscard]] __device__ std::uint32_t address() const { return shared_address(&state_); }

 private:
  __device__ bool has_ended(int phase) {
    std::uint32_t ended;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
        "selp.u32 %0, 1, 0, p; }"
        : "=r"(ended)
        : "r"(address()), "r"(phase & 1)
        : "memory");
    return ended != 0;
  }

  std::uint64_t state_;
};

template <int rows>
__device__ void start_load(Panel<rows>& target, const CUtensorMap& source, int matrix, int row,
                           int column, Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(&target)),
      "l"(&source), "r"(column), "r"(row), "r"(matrix), "r"(arrival.address())
      : "memory");
}

/// Hands stages from one producing thread to the consuming warps and back. Both sides count their
/// turns from 0, and turn t uses stage t % stages. The producer keeps the deadline for both, which
/// keeps the consumers' loop short.
template <int stages>
class Handover {
 public:
  __device__ void initialize(int consumer_warps) {
    for (Barrier& barrier : full_) barrier.initialize(1);
    for (Barrier& barrier : empty_) barrier.initialize(consumer_warps);
  }
  /// Waits until the turn's stage is free. Gives the barrier on which `bytes` must then arrive.
  __device__ Barrier& begin_filling(unsigned turn, int bytes) {
    wait_until_free(turn);
    full_[turn % stages].arrive_and_expect(bytes);
    return full_[turn % stages];
  }
  /// The producer's last call, after that many `turns`.
  __device__ void finish_filling(unsigned turns) { wait_until_free(turns + stages - 1); }
  __device__ void wait_until_full(unsigned turn) { full_[turn % stages].wait(turn / stages); }
  __device__ void release(unsigned turn) {
    if (lane() == 0) empty_[turn % stages].arrive();
  }

 private:
  __device__ void wait_until_free(unsigned turn) {
    empty_[turn % stages].wait_or_fail(static_cast<int>(turn / stages) - 1);
  }

  Barrier full_[stages];
  Barrier empty_[stages];
};

}  // namespace ringside::probes
