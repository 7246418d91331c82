#include "collectives/engines/gpu/launch.cuh"
#include "collectives/engines/gpu/vectors.cuh"
#include "collectives/engines/hierarchical/gpu/kernel.hpp"
#include "collectives/engines/ring/gpu/lane.cuh"

namespace ringside::collectives {
namespace {

/// One stage's work: what arrived and some mates' inputs, reduced, go onward and to some outputs.
struct RailMove {
  const std::byte* arrived;
  std::byte* onward;
  std::size_t input_offset;
  std::size_t output_offset;
  unsigned bytes;
  int inputs;
  int outputs;
  bool finishes;
};

/// Ordering: after its first meeting with the mates, all of them have entered the call, so their
/// inputs are ready and their outputs free. In between, a tile of any mate's buffers is touched by
/// one lane of one rank alone. After the second meeting, the mates are done with this rank's
/// buffers.
template <bool is_float_sum>
class RailLane : RingLane {
 public:
  __device__ explicit RailLane(const HierarchicalLaunch& launch)
      : RingLane(launch.lanes, launch.limit), launch_(launch) {}

  __device__ void run() {
    if (is_idle()) return;
    counts_ = control_of(0).counts;
    const std::uint64_t meetings = control_of(0).meetings;
    if (!meet_mates(meetings + 1)) return;
    const auto pass = [&](const RingStage& stage, std::size_t at) { return pass_tile(stage, at); };
    if (!pass_tiles(launch_.schedule, launch_.chunking.chunk_bytes, pass)) return;
    if (!meet_mates(meetings + 2) || thread_ != 0) return;
    control_of(0).counts = counts_;
    control_of(0).meetings = meetings + 2;
  }

 private:
  [[nodiscard]] __device__ Reduction reduction() const {
    return is_float_sum ? Reduction{} : launch_.reduction;
  }
  [[nodiscard]] __device__ LaneControl& control_of(int mate) const {
    return reinterpret_cast<LaneControl*>(launch_.mates[mate])[number_];
  }

  /// The lane's threads have just met, or have touched no data yet.
  __device__ bool meet_mates(std::uint64_t count) const {
    const auto mate = static_cast<int>(thread_);
    bool fine = true;
    if (mate > 0 && mate < launch_.rails) {
      release();
      raise_flag(control_of(mate).arrivals[launch_.rail], count);
      fine = await(limit_, control_of(0).arrivals[(launch_.rail + mate) % launch_.rails], count);
    }
    return meet(fine);
  }

  [[nodiscard]] __device__ RailMove plan(const RingStage& stage, std::size_t start) const {
    const int owner = __ldg(launch_.rank_at_position + stage.chunk);
    const TileSpan tile = launch_.chunking.tile(owner, start, setup_.tiling.tile_bytes);
    const Collective collective = launch_.schedule.collective;
    RailMove move{.input_offset = launch_.input_offset + tile.input_offset,
                  .output_offset = launch_.output_offset + tile.output_offset,
                  .bytes = static_cast<unsigned>(tile.bytes),
                  .finishes = stage.finished && stage.reads_input};
    if (stage.reads_input) move.inputs = collective == Collective::all_gather ? 1 : launch_.rails;
    if (stage.finished) move.outputs = collective == Collective::reduce_scatter ? 1 : launch_.rails;
    if (stage.receives) move.arrived = incoming_slot();
    if (stage.sends) move.onward = outgoing_slot();
    return move;
  }

  __device__ bool pass_tile(const RingStage& stage, std::size_t start) {
    const RailMove move = plan(stage, start);
    if (!await_queues(stage.receives, stage.sends)) return false;
    const bool by_vectors = (move.input_offset | move.output_offset) % sizeof(Vector) == 0;
    const unsigned vector_bytes = by_vectors ? move.bytes / sizeof(Vector) * sizeof(Vector) : 0;
    carry<sizeof(Vector), is_float_sum ? 4 : 2>(move, 0, vector_bytes);
    carry<piece_bytes, 1>(move, vector_bytes, move.bytes);
    end_stage(stage, move.bytes);
    return true;
  }

  /// Carries the bytes from `begin` to `end`, with `depth` vectors or pieces in flight a thread.
  template <unsigned width, unsigned depth>
  __device__ void carry(const RailMove& move, unsigned begin, unsigned end) const {
    const unsigned stride = setup_.threads * width;
    for (unsigned base = begin + thread_ * width; base < end; base += depth * stride) {
      Vector totals[depth];
      const auto take = [&](const std::byte* source, bool is_first) {
        Vector loaded[depth]{};
#pragma unroll
        for (unsigned i = 0; i < depth; ++i) {
          const unsigned at = base + i * stride;
          if (at >= end) continue;
          loaded[i] =
              width == piece_bytes ? load_piece(source + at, end - at) : load_vector(source + at);
        }
#pragma unroll
        for (unsigned i = 0; i < depth; ++i) {
          totals[i] = is_first ? loaded[i] : combine(reduction(), totals[i], loaded[i]);
        }
      };
      const auto give = [&](std::byte* target) {
#pragma unroll
        for (unsigned i = 0; i < depth; ++i) {
          const unsigned at = base + i * stride;
          if (at >= end) continue;
          if (width == piece_bytes) {
            store_piece(target + at, end - at, totals[i]);
          } else {
            store_vector(target + at, totals[i]);
          }
        }
      };
      for (int i = 0; i < move.inputs; ++i) take(launch_.mates[i] + move.input_offset, i == 0);
      if (move.arrived != nullptr) take(move.arrived, move.inputs == 0);
#pragma unroll
      for (Vector& total : totals) total = move.finishes ? finish(reduction(), total) : total;
      if (move.onward != nullptr) give(move.onward);
      for (int i = 0; i < move.outputs; ++i) give(launch_.mates[i] + move.output_offset);
    }
  }

  const HierarchicalLaunch& launch_;
};

/// For all-reduce on M hosts of L ranks, each rank reads (L-1)/L of the buffer from its mates and
/// writes as much to them. It sends 2(M-1)/M of the buffer, divided by L, to the next host.
template <bool is_float_sum>
__global__ void __launch_bounds__(ring_block_threads, 1)
    hierarchical_kernel(const __grid_constant__ HierarchicalLaunch launch) {
  await_earlier_kernel();
  RailLane<is_float_sum>(launch).run();
}

}  // namespace

void load_hierarchical_kernel() {
  load_kernel(hierarchical_kernel<true>);
  load_kernel(hierarchical_kernel<false>);
}

void launch_hierarchical(const HierarchicalLaunch& launch, cudaStream_t stream) {
  const int blocks = launch.lanes.tiling.blocks;
  if (launch.reduction.is_float_sum()) {
    launch_chained<hierarchical_kernel<true>>(launch, blocks, ring_block_threads, stream);
  } else {
    launch_chained<hierarchical_kernel<false>>(launch, blocks, ring_block_threads, stream);
  }
}

}  // namespace ringside::collectives
