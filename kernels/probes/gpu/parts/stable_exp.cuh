#pragma once

#include <limits>

/// Softmax subtracts a row's peak from its logits, so that no exponential overflows.
namespace ringside::probes {

inline constexpr float masked_logit = -std::numeric_limits<float>::infinity();
inline constexpr float log2_e = 1.44269504F;

/// The hardware's own exponential, one instruction.
__device__ inline float fast_exp2(float power) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
}

/// What to subtract. In a fully masked row the peak is minus infinity, which would give NaN.
__device__ inline float shift_for(float peak) { return peak == masked_logit ? 0.0F : peak; }

__device__ inline float exp_below(float logit, float peak) {
  return fast_exp2((logit - shift_for(peak)) * log2_e);
}

/// What to multiply by. A fully masked row sums to nothing, and stays zero.
__device__ inline float normalizer_for(float sum) { return sum > 0 ? 1 / sum : 0.0F; }

}  // namespace ringside::probes
