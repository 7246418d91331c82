// FlashAttention's forward pass on Hopper. One warp asks the copy engine for keys and values. Two
// warpgroups take 64 queries each. The softmax takes half as long as the two products, so each
// warpgroup works on one tile's softmax while the tensor cores add up the last tile's values.

#include "kernels/probes/gpu/attention/query_block.cuh"
#include "kernels/probes/gpu/parts/launch.hpp"
#include "kernels/probes/gpu/parts/wgmma.cuh"

namespace ringside::probes {
namespace {

constexpr int tile_rows = 128;
constexpr int stages = 4;  // Keys take the even turns, and values the odd ones.

using Block = QueryBlock<tile_rows>;

constexpr int threads = (Block::warps + warpgroup_warps) * warp_size;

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
  shared.queries_arrival.wait_or_fail(0);
  shared.handover.finish_filling(2 * block.tiles);
}

/// The two warpgroups queue their products in turns, so that one's run during the other's softmax.
class Turns {
 public:
  __device__ explicit Turns(int warpgroup) : own_(1 + warpgroup), other_(2 - warpgroup) {
    if (warpgroup == 1) pass();
  }
  __device__ void take() const { asm volatile("bar.sync %0, %1;" ::"r"(own_), "n"(both)); }
  __device__ void pass() const { asm volatile("bar.arrive %0, %1;" ::"r"(other_), "n"(both)); }

 private:
  static constexpr int both = Block::warps * warp_size;
  int own_;  ///< Named barriers. Number 0 is that of __syncthreads.
  int other_;
};

[[maybe_unused]] __device__ void attend(const Block& block, const AttentionShape& shape,
                                        Shared& shared, RunningAttention& running) {
  const int warpgroup = uniform_warp() / warpgroup_warps;
  Sums scores[tile_rows / 8];
  Operand weights[tile_rows / 16];

  const auto start_scores = [&](unsigned tile) {
    shared.handover.wait_until_full(2 * tile);
    const Tile& keys = shared.ring[2 * tile % stages];
    begin_products(scores);
#pragma unroll
    for (int i = 0; i < head_size; i += 16) {
      start_product(scores, shared.queries.at(warpgroup * warpgroup_rows, i), keys.at(0, i), i > 0);
    }
    end_products();
  };
  const auto use_scores = [&](unsigned tile) {
    pin(scores);
    shared.handover.release(2 * tile);
    block.mask_tile(scores, tile, shape);
    running.exponentiate(scores);
  };
  const auto start_values = [&](unsigned tile) {
    shared.handover.wait_until_full(2 * tile + 1);
    const Tile& values = shared.ring[(2 * tile + 1) % stages];
    begin_products(running.output);
#pragma unroll
    for (int i = 0; i < tile_rows; i += 16) {
      start_product(running.output, weights[i / 16], values.at(i, 0));
    }
    end_products();
  };
  const auto finish_values = [&](unsigned tile) {
    wait_for_products<0>();
    pin(running.output);
    shared.handover.release(2 * tile + 1);
  };

  const Turns turns(warpgroup);
  shared.queries_arrival.wait(0);
  start_scores(0);
  wait_for_products<0>();
  use_scores(0);
  running.weigh(scores, weights);
  for (int tile = 1; tile < block.tiles; ++tile) {
    turns.take();
    start_scores(tile);
    start_values(tile - 1);
    turns.pass();
    wait_for_products<1>();
    use_scores(tile);
    pin(scores);
    finish_values(tile - 1);
    running.weigh(scores, weights);
  }
  if (warpgroup == 0) turns.take();  // The last one that was passed.
  start_values(block.tiles - 1);
  finish_values(block.tiles - 1);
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
    // Scores, weights and outputs are all live at once, so the producers give up their registers.
    if (uniform_warp() < Block::warps) {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
      RunningAttention running(tensors.scale);
      if (block.tiles > 0) attend(block, tensors.shape, shared, running);
      block.store(running, tensors);
    } else {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
      if (threadIdx.x == Block::warps * warp_size) produce(block, maps, shared);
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
