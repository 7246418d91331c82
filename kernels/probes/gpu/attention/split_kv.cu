#include "kernels/probes/gpu/attention/split_kv.cuh"

namespace ringside::probes {
namespace {

constexpr int merge_columns = 32;
constexpr int most_merge_warps = 16;

/// A softmax over the splits, for 32 columns of one head. The whole GPU waits for it, so the warps
/// share out the splits.
__global__ void decode_merge(Splits splits, bf16* output) {
  __shared__ float2 shares[most_merge_warps][merge_columns];
  const std::size_t first_slot = static_cast<std::size_t>(blockIdx.x) * splits.count;
  const int warps = blockDim.x / warp_size;
  const int column = blockIdx.y * merge_columns + lane();
  const float* const log2_weights = splits.log2_weights + first_slot;
  const float* const values = splits.outputs + first_slot * splits.value_size + column;

  float peak = masked_logit;
#pragma unroll 4
  for (int split = lane(); split < splits.count; split += warp_size) {
    peak = fmaxf(peak, log2_weights[split]);
  }
  const float shift = shift_for(warp_reduce(peak, Larger{}));
  float sum = 0;
  float weighted = 0;
#pragma unroll 4
  for (int split = warp(); split < splits.count; split += warps) {
    const float weight = fast_exp2(log2_weights[split] - shift);
    sum += weight;
    weighted += weight * values[split * splits.value_size];
  }
  shares[warp()][lane()] = {sum, weighted};
  __syncthreads();
  if (warp() > 0) return;
  for (int other = 1; other < warps; ++other) {
    sum += shares[other][lane()].x;
    weighted += shares[other][lane()].y;
  }
  output[blockIdx.x * splits.value_size + column] =
      __float2bfloat16(weighted * normalizer_for(sum));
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
  const dim3 grid(tensors().shape.query_rows(), splits_.value_size / merge_columns);
  const int warps = std::min(divide_up(splits_.count, 8), most_merge_warps);
  decode_merge<<<grid, warps * warp_size, 0, stream()>>>(splits_, tensors().output);
  check_launch("merge the splits");
}

}  // namespace ringside::probes
