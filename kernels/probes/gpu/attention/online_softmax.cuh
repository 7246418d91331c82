#pragma once

#include "core/arithmetic.hpp"
#include "kernels/probes/gpu/attention/tensors.cuh"
#include "kernels/probes/gpu/parts/mma.cuh"
#include "kernels/probes/gpu/parts/stable_exp.cuh"

namespace ringside::probes {

/// The idea of FlashAttention. A warp takes the keys a tile at a time, and keeps for each of its
/// 16 queries only the peak score, the sum of weights and the weighted values so far. When a tile
/// raises the peak, the other two shrink to match. No score ever reaches memory.
///
/// Each lane has a share in two rows, `half` 0 and 1, as in Sums.
class RunningAttention {
 public:
  Sums output[head_size / 8] = {};

  __device__ explicit RunningAttention(float scale) : to_exponent_(scale * log2_e) {}

  /// Turns a tile's scores into their exponentials. It leaves `output` alone, so the last tile's
  /// values may still be going into it.
  template <int fragments>
  __device__ void exponentiate(Sums (&scores)[fragments]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float peak = peak_[half];
#pragma unroll
      for (int i = 0; i < fragments; ++i) {
        peak = fmaxf(peak, fmaxf(scores[i][2 * half], scores[i][2 * half + 1]));
      }
      peak = warp_reduce<4>(peak, Larger{});
      const float shift = shift_for(peak) * to_exponent_;
      shrink_[half] = fast_exp2((peak_[half] - shift_for(peak)) * to_exponent_);
      peak_[half] = peak;

      sum_[half] *= shrink_[half];
#pragma unroll
      for (int i = 0; i < fragments; ++i) {
        Sums& s = scores[i];
        s[2 * half] = fast_exp2(s[2 * half] * to_exponent_ - shift);
        s[2 * half + 1] = fast_exp2(s[2 * half + 1] * to_exponent_ - shift);
        sum_[half] += s[2 * half] + s[2 * half + 1];
      }
    }
  }

  /// Shrinks `output` to the new peak, and rounds the exponentials to weights. The caller must then
  /// add weights times values to `output`.
  template <int fragments>
  __device__ void weigh(const Sums (&exponentials)[fragments], Operand (&weights)[fragments / 2]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int i = 0; i < fragments; ++i) {
        weights[i / 2].pairs[i % 2 * 2 + half] =
            pack(exponentials[i][2 * half], exponentials[i][2 * half + 1]);
      }
#pragma unroll
      for (Sums& o : output) {
        o[2 * half] *= shrink_[half];
        o[2 * half + 1] *= shrink_[half];
      }
    }
  }

  /// Calls `store(row, column, first, second)` for each pair of finished outputs that this lane
  /// holds in the first `rows` rows.
  template <typename Store>
  __device__ void finish(int rows, Store store) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float normalizer = normalizer_for(warp_reduce<4>(sum_[half], Add{}));
      const int row = fragment_row() + 8 * half;
      if (row >= rows) continue;
#pragma unroll
      for (int i = 0; i < head_size / 8; ++i) {
        store(row, 8 * i + fragment_column(), output[i][2 * half] * normalizer,
              output[i][2 * half + 1] * normalizer);
      }
    }
  }

  /// log2 of the row's sum of exponentials, with no peak taken off. All lanes call it together.
  [[nodiscard]] __device__ float log2_weight(int half) const {
    return shift_for(peak_[half]) * to_exponent_ + log2f(warp_reduce<4>(sum_[half], Add{}));
  }

 private:
  float to_exponent_;
  float peak_[2] = {masked_logit, masked_logit};
  float sum_[2] = {};  ///< This lane's share.
  float shrink_[2] = {};
};

/// Masks the scores of keys that the lane's `upper` and `lower` rows cannot see.
template <int fragments>
__device__ void mask(Sums (&scores)[fragments], int first_key, KeyRange upper, KeyRange lower) {
  // Ranges only move forward from row to row, and most tiles lie inside both.
  if (first_key >= lower.first && first_key + 8 * fragments <= upper.end) return;
#pragma unroll
  for (int i = 0; i < fragments; ++i) {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int key = first_key + 8 * i + fragment_column() + j % 2;
      const KeyRange visible = j < 2 ? upper : lower;
      if (key < visible.first || key >= visible.end) scores[i][j] = masked_logit;
    }
  }
}

}  // namespace ringside::probes
