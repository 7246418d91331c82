#pragma once

#include "kernels/probes/gpu/attention/online_softmax.cuh"

namespace ringside::probes {

/// One block's part of a forward pass: 128 queries of one head, 16 for each warp. It leaves out the
/// tiles of keys that none of them sees, which is what makes a causal mask or a window cheaper.
template <int tile_keys>
struct QueryBlock {
  static constexpr int queries = 128;
  static constexpr int warps = queries / 16;

  int head;  ///< Counted through the whole batch, as is kv_head.
  int kv_head;
  int first_query;
  int first_key;
  int tiles;

  static dim3 grid(const AttentionShape& shape) {
    return dim3(divide_up(shape.queries, queries), shape.batch * shape.heads);
  }

  /// Under a causal mask the last queries have the most to do, so they go first.
  __device__ explicit QueryBlock(const AttentionShape& shape)
      : head(blockIdx.y),
        kv_head(head / shape.group()),
        first_query((gridDim.x - 1 - blockIdx.x) * queries),
        first_key(shape.visible_keys(first_query).first / tile_keys * tile_keys),
        tiles(divide_up(shape.visible_keys(first_query + queries - 1).end - first_key, tile_keys)) {
  }

  [[nodiscard]] __device__ int key_of(int tile) const { return first_key + tile * tile_keys; }
  [[nodiscard]] __device__ int warp_query() const { return first_query + 16 * warp(); }
  /// Where the warp's queries, and its outputs, begin.
  [[nodiscard]] __device__ std::size_t warp_offset(const AttentionShape& shape) const {
    return (static_cast<std::size_t>(head) * shape.queries + warp_query()) * head_size;
  }

  __device__ void mask_tile(Sums (&scores)[tile_keys / 8], int tile,
                            const AttentionShape& shape) const {
    const int query = warp_query() + fragment_row();
    mask(scores, key_of(tile), shape.visible_keys(query), shape.visible_keys(query + 8));
  }

  __device__ void store(const RunningAttention& running, const AttentionTensors& tensors) const {
    bf16* const output = tensors.output + warp_offset(tensors.shape);
    running.finish(tensors.shape.queries - warp_query(), [&](int row, int column, float first,
                                                             float second) {
      *reinterpret_cast<std::uint32_t*>(output + row * head_size + column) = pack(first, second);
    });
  }
};

}  // namespace ringside::probes
