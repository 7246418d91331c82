// FlashAttention's forward pass, for any card from Ampere on. The idea is in online_softmax.cuh.

#include "kernels/probes/gpu/attention/query_block.cuh"
#include "kernels/probes/gpu/attention/warp_products.cuh"
#include "kernels/probes/gpu/parts/launch.hpp"

namespace ringside::probes {
namespace {

constexpr int tile_keys = 64;
constexpr int stages = 2;

using Block = QueryBlock<tile_keys>;
using Stage = KeysAndValues<tile_keys>;

constexpr int threads = Block::warps * warp_size;

__global__ void __launch_bounds__(threads) attention_flash_mma(AttentionTensors tensors) {
  const AttentionShape& shape = tensors.shape;
  const Block block(shape);
  const WarpQueries<head_size> queries(tensors.queries + block.warp_offset(shape), head_size,
                                       shape.queries - block.warp_query());
  RunningAttention running(tensors.scale);

  const auto start_load = [&](int tile, Stage& stage) {
    const int key = block.key_of(tile);
    stage.start_load<threads>(tensors, static_cast<std::size_t>(block.kv_head) * shape.keys + key,
                              shape.keys - key);
  };
  const auto attend = [&](int tile, const Stage& stage) {
    Sums scores[tile_keys / 8] = {};
    queries.add_scores(scores, stage.keys);
    block.mask_tile(scores, tile, shape);
    add_values(running, scores, stage.values);
  };
  pipeline<Stage, stages>(block.tiles, start_load, attend);
  block.store(running, tensors);
}

}  // namespace

void attend_flash_mma(const AttentionTensors& tensors, cudaStream_t stream) {
  constexpr std::size_t shared_bytes = stages * sizeof(Stage);
  allow_shared_bytes(attention_flash_mma, shared_bytes);
  attention_flash_mma<<<Block::grid(tensors.shape), threads, shared_bytes, stream>>>(tensors);
  check_launch("attend with mma");
}

}  // namespace ringside::probes
