#pragma once

#include <cuda_bf16.h>

#include <cstdint>

namespace ringside::probes {

using bf16 = __nv_bfloat16;

/// Rounds two values into one register, the first in its low half.
__device__ inline std::uint32_t pack(float first, float second) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
  return reinterpret_cast<const std::uint32_t&>(pair);
}

/// A bf16 is the upper half of a float.
__device__ inline float2 unpack(std::uint32_t pair) {
  return {__uint_as_float(pair << 16U), __uint_as_float(pair & 0xffff0000U)};
}

/// The eight values of one 16-byte access, the widest that a thread can make.
struct Eight {
  static constexpr int count = 8;
  float values[count];

  Eight() = default;
  __device__ explicit Eight(uint4 packed) {
    const std::uint32_t pairs[] = {packed.x, packed.y, packed.z, packed.w};
#pragma unroll
    for (int i = 0; i < count / 2; ++i) {
      values[2 * i] = unpack(pairs[i]).x;
      values[2 * i + 1] = unpack(pairs[i]).y;
    }
  }
  [[nodiscard]] __device__ uint4 packed() const {
    return {pack(values[0], values[1]), pack(values[2], values[3]), pack(values[4], values[5]),
            pack(values[6], values[7])};
  }
};

}  // namespace ringside::probes
