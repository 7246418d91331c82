#pragma once

#include "kernels/probes/gpu/attention/online_softmax.cuh"
#include "kernels/probes/gpu/attention/workload.cuh"

/// Decoding has one query for each head, which is too few to fill a GPU. So the cache is cut into
/// splits, each is attended to alone, and a second kernel merges their results.
namespace ringside::probes {

/// The handle that kernels take. Their blockIdx.x is the split.
struct Splits {
  int count;
  int tokens;  ///< In each split but the last.
  int value_size;
  float* outputs;       ///< [head][split][value_size]
  float* log2_weights;  ///< [head][split]: how much each split counts.

  [[nodiscard]] __device__ KeyRange own_keys(int keys) const {
    const int first = blockIdx.x * tokens;
    return {first, min(first + tokens, keys)};
  }

  /// Stores a warp's results for `heads` heads from `first_head` on.
  __device__ void store(const RunningAttention& running, int first_head, int heads,
                        int first_column = 0) const {
    const auto slot = [&](int row) {
      return static_cast<std::size_t>(first_head + row) * count + blockIdx.x;
    };
    running.finish(heads, [&](int row, int column, float first, float second) {
      *reinterpret_cast<float2*>(outputs + slot(row) * value_size + first_column + column) = {
          first, second};
    });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float weight = running.log2_weight(half);
      const int row = fragment_row() + 8 * half;
      if (row < heads && first_column + fragment_column() == 0) log2_weights[slot(row)] = weight;
    }
  }
};

class SplitKvWorkload : public AttentionWorkload {
 public:
  /// Cuts the cache into at most `most_splits` runs of whole tiles, and at least one.
  SplitKvWorkload(const Decode& probe, const Context& context, int most_splits, int tile_tokens);

  void poison_outputs() override;
  void describe(Measurement& measurement) override;

 protected:
  [[nodiscard]] const Splits& splits() const { return splits_; }
  void merge_splits() const;

 private:
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return outputs_.bytes() + log2_weights_.bytes();
  }

  Splits splits_{};
  DeviceBuffer<float> outputs_;
  DeviceBuffer<float> log2_weights_;
};

}  // namespace ringside::probes
