// Attention as it is written down: a product, a softmax, and another product. The scores pass
// through memory, so its bytes and its footprint grow with the square of the sequence.

#include <optional>

#include "kernels/probes/gpu/attention/workload.cuh"
#include "kernels/probes/gpu/parts/reduce.cuh"
#include "kernels/probes/gpu/parts/stable_exp.cuh"

namespace ringside::probes {
namespace {

constexpr int threads = 256;

/// One block for each row. Its second and third readings come from the cache.
__global__ void attention_weights(AttentionShape shape, float scale,
                                  const float* __restrict__ scores, bf16* __restrict__ weights) {
  scores += static_cast<std::size_t>(blockIdx.x) * shape.keys;
  weights += static_cast<std::size_t>(blockIdx.x) * shape.keys;
  const KeyRange visible = shape.visible_keys(blockIdx.x % shape.queries);
  const auto logit = [&](int key) {
    const float score = scores[key];
    return key >= visible.first && key < visible.end ? scale * score : masked_logit;
  };

  float peak = masked_logit;
#pragma unroll 8
  for (int key = threadIdx.x; key < shape.keys; key += threads) peak = fmaxf(peak, logit(key));
  peak = block_reduce(peak, Larger{});
  float sum = 0;
#pragma unroll 8
  for (int key = threadIdx.x; key < shape.keys; key += threads) sum += exp_below(logit(key), peak);
  const float normalizer = normalizer_for(block_reduce(sum, Add{}));
#pragma unroll 8
  for (int key = threadIdx.x; key < shape.keys; key += threads) {
    weights[key] = __float2bfloat16(exp_below(logit(key), peak) * normalizer);
  }
}

class StandardAttention : public AttentionWorkload {
 public:
  StandardAttention(const Attention& probe, const Context& context)
      : AttentionWorkload(probe.shape, probe.logit_deviation, context),
        scores_(probe.shape.query_rows() * probe.shape.keys),
        weights_(scores_.size()) {
    // A group's heads lie together and share their keys, so they are the rows of one product.
    const AttentionShape& shape = probe.shape;
    const int rows = shape.group() * shape.queries;
    const int batches = shape.batch * shape.kv_heads;
    AttentionWorkload::fill_inputs(0);
    StandardAttention::poison_outputs();
    score_.emplace(BlasProblem{.m = rows,
                               .n = shape.keys,
                               .k = head_size,
                               .output = BlasType::fp32,
                               .transpose_b = true,
                               .batches = batches},
                   BlasOperands{tensors().queries, tensors().keys, scores_.data()}, stream());
    weigh();
    mix_.emplace(BlasProblem{.m = rows, .n = head_size, .k = shape.keys, .batches = batches},
                 BlasOperands{weights_.data(), tensors().values, tensors().output}, stream());
  }

  void poison_outputs() override {
    AttentionWorkload::poison_outputs();
    poison(scores_, stream());
  }
  void run() override {
    score_->run(stream());
    weigh();
    mix_->run(stream());
  }

 private:
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return scores_.bytes() + weights_.bytes();
  }

  void weigh() {
    attention_weights<<<tensors().shape.query_rows(), threads, 0, stream()>>>(
        tensors().shape, tensors().scale, scores_.data(), weights_.data());
    check_launch("turn scores into weights");
  }

  DeviceBuffer<float> scores_;  ///< In bf16, a logit of 100 would be off by up to a quarter.
  DeviceBuffer<bf16> weights_;
  std::optional<BlasProduct> score_;
  std::optional<BlasProduct> mix_;
};

}  // namespace

Made make_standard_attention(const Attention& probe, const Context& context) {
  return std::make_unique<StandardAttention>(probe, context);
}

}  // namespace ringside::probes
