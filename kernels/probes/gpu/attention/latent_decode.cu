// Decoding over a latent (MLA) cache. A head's keys and values are projections of one latent row
// for each token. With the key projection absorbed into the query, and the value projection into
// the output, they are never formed: every head attends to the latent rows themselves.

#include "kernels/probes/gpu/attention/split_kv.cuh"
#include "kernels/probes/gpu/attention/warp_products.cuh"
#include "kernels/probes/gpu/parts/launch.hpp"

namespace ringside::probes {
namespace {

constexpr int row_size = latent_size + rotary_size;
constexpr int block_heads = 16;
constexpr int tile_tokens = 32;
constexpr int warps = latent_size / head_size;
constexpr int threads = warps * warp_size;
constexpr int stages = 2;

using Stage = SharedTile<tile_tokens, row_size>;
using Scores = Sums[tile_tokens / 8];

constexpr std::size_t shared_bytes = stages * sizeof(Stage);

/// Gives every warp the sum of all the warps' scores, added in the same order.
/// The pipeline's barrier keeps one step's writes from the last step's reads.
__device__ void add_across_warps(Scores& scores) {
  __shared__ float parts[warps][tile_tokens / 2][warp_size];
#pragma unroll
  for (int i = 0; i < tile_tokens / 2; ++i) parts[warp()][i][lane()] = scores[i / 4][i % 4];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < tile_tokens / 2; ++i) {
    float sum = 0;
#pragma unroll
    for (const auto& part : parts) sum += part[i][lane()];
    scores[i / 4][i % 4] = sum;
  }
}

/// One block takes 16 heads over one split. Their outputs would not fit in one warp's registers,
/// so each warp takes a quarter of the columns, in both products. The one tile serves as both keys
/// and values.
__global__ void __launch_bounds__(threads) decode_latent(AttentionTensors tensors, Splits splits) {
  constexpr int warp_columns = row_size / warps;
  const AttentionShape& shape = tensors.shape;
  const int sequence = blockIdx.z;
  const int first_head = sequence * shape.heads + blockIdx.y * block_heads;
  const int heads = shape.heads - blockIdx.y * block_heads;
  const KeyRange own = splits.own_keys(shape.keys);
  const WarpQueries<warp_columns> queries(
      tensors.queries + first_head * row_size + warp() * warp_columns, row_size, heads);
  RunningAttention running(tensors.scale);

  const auto start_load = [&](int step, Stage& stage) {
    const int token = own.first + step * tile_tokens;
    const std::size_t row = static_cast<std::size_t>(sequence) * shape.keys + token;
    stage.start_load<threads>(tensors.keys + row * row_size, row_size, own.end - token);
  };
  const auto attend = [&](int step, const Stage& stage) {
    Scores scores = {};
    queries.add_scores(scores, stage, warp() * warp_columns);
    add_across_warps(scores);
    mask(scores, own.first + step * tile_tokens, own, own);
    add_values(running, scores, stage, warp() * head_size);
  };
  pipeline<Stage, stages>(divide_up(own.end - own.first, tile_tokens), start_load, attend);
  splits.store(running, first_head, heads, warp() * head_size);
}

class LatentDecode : public SplitKvWorkload {
 public:
  LatentDecode(const Decode& probe, const Context& context)
      : SplitKvWorkload(probe, context, most_splits(probe.shape), tile_tokens) {}

  void run() override {
    const AttentionShape& shape = tensors().shape;
    const dim3 grid(splits().count, divide_up(shape.heads, block_heads), shape.batch);
    decode_latent<<<grid, threads, shared_bytes, stream()>>>(tensors(), splits());
    check_launch("decode over a latent cache");
    merge_splits();
  }

 private:
  static int most_splits(const AttentionShape& shape) {
    return resident_blocks(decode_latent, threads, shared_bytes) /
           (shape.batch * divide_up(shape.heads, block_heads));
  }
};

}  // namespace

Made make_latent_decode(const Decode& probe, const Context& context) {
  return std::make_unique<LatentDecode>(probe, context);
}

}  // namespace ringside::probes
