#include "kernels/probes/gpu/attention/split_kv.cuh"

namespace ringside::probes {
namespace {

/// A softmax over the splits. One block takes a head, and each thread a column.
__global__ void decode_merge(Splits splits, bf16* output) {
  const std::size_t first_slot = static_cast<std::size_t>(blockIdx.x) * splits.count;
  const float* const log2_weights = splits.log2_weights + first_slot;
  const float* const column = splits.outputs + first_slot * splits.value_size + threadIdx.x;

  float peak = masked_logit;
  for (int split = threadIdx.x; split < splits.count; split += blockDim.x) {
    peak = fmaxf(peak, log2_weights[split]);
  }
  const float shift = shift_for(block_reduce(peak, Larger{}));
  float sum = 0;
  float weighted = 0;
#pragma unroll 16
  for (int split = 0; split < splits.count; ++split) {
    const float weight = fast_exp2(log2_weights[split] - shift);
    sum += weight;
    weighted += weight * column[split * splits.value_size];
  }
  output[grid_thread()] = __float2bfloat16(weighted * normalizer_for(sum));
}

}  // namespace

SplitKvWorkload::SplitKvWorkload(const Decode& probe, const Context& context, int most_splits,
                                 int tile_tokens)
    : AttentionWorkload(probe.shape, probe.logit_deviation, context) {
  const AttentionShape& shape = probe.shape;
  const int tokens = round_up(divide_up(shape.keys, std::max(most_splits, 1)), tile_tokens);
  const int count = divide_up(shape.keys, tokens);
  log2_weights_ = DeviceBuffer<float>(shape.query_rows() * count);
  outputs_ = DeviceBuffer<float>(log2_weights_.size() * shape.value_size());
  splits_ = {count, tokens, shape.value_size(), outputs_.data(), log2_weights_.data()};
}

void SplitKvWorkload::poison_outputs() {
  AttentionWorkload::poison_outputs();
  poison(outputs_, stream());
  poison(log2_weights_, stream());
}

void SplitKvWorkload::describe(Measurement& measurement) {
  AttentionWorkload::describe(measurement);
  measurement.metrics["splits"] = splits_.count;
}

void SplitKvWorkload::merge_splits() const {
  decode_merge<<<tensors().shape.query_rows(), splits_.value_size, 0, stream()>>>(splits_,
                                                                                  tensors().output);
  check_launch("merge the splits");
}

}  // namespace ringside::probes
