// FlashAttention's forward pass on Hopper. One warp asks the copy engine for keys and values. Two
// warpgroups take 64 queries each, and one's products run during the other's softmax.

#include "kernels/probes/gpu/attention/query_block.cuh"
#include "kernels/probes/gpu/parts/launch.hpp"
#include "kernels/probes/gpu/parts/wgmma.cuh"

namespace ringside::probes {
namespace {

constexpr int tile_rows = 128;
constexpr int stages = 4;  // Keys take the even turns, and values the odd ones.

using Block = QueryBlock<tile_rows>;

constexpr int threads = (Block::warps + 1) * warp_size;

struct Maps {
  CUtensorMap queries;
  CUtensorMap keys;
  CUtensorMap values;
};

/// 128 queries, keys or values.
struct Tile {
  Panel<tile_rows> panels[head_size / panel_columns];

  __device__ void start_load(const CUtensorMap& source, int head, int row, Barrier& arrival) {
    probes::start_load(panels[0], source, head, row, 0, arrival);
    probes::start_load(panels[1], source, head, row, panel_columns, arrival);
  }
  [[nodiscard]] __device__ std::uint64_t at(int row, int column) const {
    return descriptor(panels[column / panel_columns], row, column % panel_columns);
  }
};

struct Shared {
  Tile queries;
  Tile ring[stages];
  Barrier queries_arrival;
  Handover<stages> handover;
};

[[maybe_unused]] __device__ void produce(const Block& block, const Maps& maps, Shared& shared) {
  shared.queries_arrival.arrive_and_expect(sizeof(Tile));
  shared.queries.start_load(maps.queries, block.head, block.first_query, shared.queries_arrival);
  for (int turn = 0; turn < 2 * block.tiles; ++turn) {
    Barrier& arrival = shared.handover.begin_filling(turn, sizeof(Tile));
    shared.ring[turn % stages].start_load(turn % 2 == 0 ? maps.keys : maps.values, block.kv_head,
                                          block.key_of(turn / 2), arrival);
  }
}

/// Waits for the turn's tile, has `start` queue the products that read it, and gives it back.
template <typename Start>
__device__ void multiply(Sums (&sums)[16], unsigned turn, Shared& shared, Start start) {
  shared.handover.wait_until_full(turn);
  begin_products(sums);
  start(shared.ring[turn % stages]);
  end_products();
  wait_for_products<0>();
  pin(sums);
  shared.handover.release(turn);
}

[[maybe_unused]] __device__ void consume(const Block& block, const AttentionTensors& tensors,
                                         Shared& shared) {
  const int first_row = uniform_warp() / warpgroup_warps * warpgroup_rows;
  RunningAttention running(tensors.scale);
  shared.queries_arrival.wait(0);
  for (int tile = 0; tile < block.tiles; ++tile) {
    Sums scores[tile_rows / 8];
    multiply(scores, 2 * tile, shared, [&](const Tile& keys) {
#pragma unroll
      for (int i = 0; i < head_size; i += 16) {
        start_product(scores, shared.queries.at(first_row, i), keys.at(0, i), i > 0);
      }
    });
    block.mask_tile(scores, tile, tensors.shape);
    Operand weights[tile_rows / 16];
    running.weigh(scores, weights);
    multiply(running.output, 2 * tile + 1, shared, [&](const Tile& values) {
#pragma unroll
      for (int i = 0; i < tile_rows; i += 16) {
        start_product(running.output, weights[i / 16], values.at(i, 0));
      }
    });
  }
  block.store(running, tensors);
}

__global__ void __launch_bounds__(threads, 1)
    attention_flash_wgmma(AttentionTensors tensors, const __grid_constant__ Maps maps) {
  if constexpr (compiling_for_hopper) {
    auto& shared = aligned_shared<Shared>();
    if (threadIdx.x == 0) {
      shared.queries_arrival.initialize(1);
      shared.handover.initialize(Block::warps);
    }
    __syncthreads();
    const Block block(tensors.shape);
    if (uniform_warp() < Block::warps) {
      consume(block, tensors, shared);
    } else if (lane() == 0) {
      produce(block, maps, shared);
    }
  }
}

}  // namespace

void attend_flash_wgmma(const AttentionTensors& tensors, cudaStream_t stream) {
  const AttentionShape& shape = tensors.shape;
  const auto map = [&](const bf16* data, int heads, int rows) {
    return make_tensor_map(data, shape.batch * heads, rows, head_size, tile_rows);
  };
  const Maps maps{map(tensors.queries, shape.heads, shape.queries),
                  map(tensors.keys, shape.kv_heads, shape.keys),
                  map(tensors.values, shape.kv_heads, shape.keys)};
  allow_shared_bytes(attention_flash_wgmma, aligned_shared_bytes<Shared>);
  attention_flash_wgmma<<<Block::grid(shape), threads, aligned_shared_bytes<Shared>, stream>>>(
      tensors, maps);
  check_launch("attend with wgmma");
}

}  // namespace ringside::probes
