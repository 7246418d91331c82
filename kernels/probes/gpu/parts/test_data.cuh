#pragma once

#include "core/arithmetic.hpp"
#include "cuda/gpu/grid.cuh"
#include "cuda/gpu/memory.hpp"
#include "harness/gpu/mismatch_log.cuh"

namespace ringside::probes {

/// Rounding to bf16 changes a value by at most this part of it.
inline constexpr double bf16_rounding = 0x1p-8;

/// Fills `buffer` evenly from [-amplitude, amplitude).
template <typename T>
void fill_random(const DeviceBuffer<T>& buffer, std::uint64_t seed, cudaStream_t stream,
                 float amplitude = 1) {
  for_each_index(buffer.size(), stream, [=, values = buffer.data()] __device__(std::size_t i) {
    values[i] = static_cast<T>(amplitude * signed_unit(seed, i));
  });
}

template <typename T>
void poison(const DeviceBuffer<T>& buffer, cudaStream_t stream) {
  ringside::poison(buffer.data(), buffer.bytes(), stream);
}

/// The positions that a costly reference checks: all `total` of them, or `count` at random.
struct Sample {
  std::size_t total;
  std::size_t count;
  std::uint64_t seed;

  Sample(std::size_t positions, std::size_t wanted, bool everything, std::uint64_t round_seed)
      : total(positions),
        count(everything ? positions : std::min(wanted, positions)),
        seed(round_seed) {}

  __device__ std::size_t operator[](std::size_t i) const {
    return count == total ? i : scramble(seed + i) % total;
  }
};

/// Finds what a sample would miss: elements that nothing wrote.
template <typename T>
void expect_finite(const DeviceBuffer<T>& buffer, MismatchLog::Writer log, cudaStream_t stream) {
  for_each_index(buffer.size(), stream, [=, values = buffer.data()] __device__(std::size_t i) {
    const float value = static_cast<float>(values[i]);
    if (!isfinite(value)) log.add(i, 0, value);
  });
}

}  // namespace ringside::probes
