#pragma once

#include <limits>

namespace ringside::probes {

inline constexpr int warp_size = 32;

__device__ inline int lane() { return threadIdx.x % warp_size; }
__device__ inline int warp() { return threadIdx.x / warp_size; }

/// The same as warp(), in a way that lets the compiler see that a branch on it splits no warp.
__device__ inline int uniform_warp() { return __shfl_sync(~0U, warp(), 0); }

struct Add {
  static constexpr float nothing = 0;

  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  static constexpr float nothing = -std::numeric_limits<float>::infinity();

  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

/// Combines `value` over each run of `lanes` lanes, which read each other's registers. All of
/// them get the result.
template <int lanes = warp_size, typename T, typename Combine>
__device__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

/// The same over a block of whole warps. Only one value for each warp passes through memory.
template <typename T, typename Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T by_warp[warp_size];
  value = warp_reduce(value, combine);
  __syncthreads();  // An earlier call may still be reading.
  if (lane() == 0) by_warp[warp()] = value;
  __syncthreads();
  const bool has_warp = lane() < static_cast<int>(blockDim.x) / warp_size;
  return warp_reduce(has_warp ? by_warp[lane()] : T{Combine::nothing}, combine);
}

}  // namespace ringside::probes
