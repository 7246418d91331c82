#include "collectives/engines/gpu/launch.cuh"
#include "collectives/engines/gpu/vectors.cuh"
#include "collectives/engines/ring/gpu/lane.cuh"

namespace ringside::collectives {
namespace {

/// One stage's work: `first`, reduced with `second` if there is one, goes to each target.
struct TileMove {
  const std::byte* first;
  const std::byte* second;
  std::byte* output;
  std::byte* onward;
  unsigned bytes;
  bool finishes;
};

/// Ordering: the neighbour's output is written only once that rank has entered the call. A finished
/// all-reduce tile holds its input, and all-gather asks.
template <bool is_float_sum>
class Lane : RingLane {
 public:
  __device__ explicit Lane(const RingLaunch& launch)
      : RingLane(launch.lanes, launch.call.limit), launch_(launch), call_(launch.call) {}

  __device__ void run() {
    if (is_idle()) return;
    counts_ = launch_.counts[number_];
    const RingSchedule& schedule = call_.schedule;
    if (schedule.collective == Collective::all_gather && schedule.ranks > 1 && !greet()) return;
    const auto pass = [&](const RingStage& stage, std::size_t at) { return pass_tile(stage, at); };
    if (!pass_tiles(schedule, call_.chunking.chunk_bytes, pass) || thread_ != 0) return;
    if (!await(limit_, setup_.incoming.sent[number_], counts_.received)) return;
    launch_.counts[number_] = counts_;
  }

 private:
  [[nodiscard]] __device__ Reduction reduction() const {
    return is_float_sum ? Reduction{} : call_.reduction;
  }

  [[nodiscard]] __device__ bool comes_by_peer() const {
    return setup_.incoming.message_bytes == nullptr;
  }

  /// An empty message on each peer edge, which the receiver consumes by entering the call.
  __device__ bool greet() {
    const bool greets = launch_.next_output != nullptr;
    counts_.received += comes_by_peer() ? 1 : 0;
    counts_.sent += greets ? 1 : 0;
    bool fine = true;
    if (thread_ == 0) {
      release();
      if (comes_by_peer()) raise_flag(setup_.incoming.consumed[number_], counts_.received);
      if (greets) fine = await(limit_, setup_.outgoing.consumed[number_], counts_.sent);
    }
    return meet(fine);
  }

  [[nodiscard]] __device__ TileMove plan(const RingStage& stage, std::size_t start) const {
    const int owner = __ldg(call_.rank_at_position + stage.chunk);
    const TileSpan tile = call_.chunking.tile(owner, start, setup_.tiling.tile_bytes);
    const std::byte* const input = call_.input + tile.input_offset;
    std::byte* const output = call_.output + tile.output_offset;
    TileMove move{.first = input,
                  .bytes = static_cast<unsigned>(tile.bytes),
                  .finishes = stage.finished && stage.reads_input};
    if (stage.receives) {
      move.first = !stage.reads_input && comes_by_peer() ? output : incoming_slot();
      if (stage.reads_input) move.second = input;
    }
    if (stage.finished && move.first != output) move.output = output;
    if (stage.sends) {
      move.onward = stage.finished && launch_.next_output != nullptr
                        ? launch_.next_output + tile.output_offset
                        : outgoing_slot();
    }
    return move;
  }

  __device__ bool pass_tile(const RingStage& stage, std::size_t start) {
    const bool is_in_output = !stage.reads_input && comes_by_peer();
    if (is_in_output && !stage.sends) {
      // Nothing to do but know that it came, which can wait until the end.
      ++counts_.received;
      if (thread_ == 0) raise_flag(setup_.incoming.consumed[number_], counts_.received);
      return true;
    }
    const TileMove move = plan(stage, start);
    if (move.second != nullptr) prefetch(move.second, move.bytes);
    const bool needs_slot = stage.sends && !(stage.finished && launch_.next_output != nullptr);
    if (!await_queues(stage.receives, needs_slot)) return false;
    carry(move);
    end_stage(stage, move.bytes);
    return true;
  }

  /// Fetches the start of the input into the cache while the lane waits for its neighbour.
  __device__ void prefetch(const std::byte* input, unsigned bytes) const {
    constexpr unsigned line_bytes = 128;
    if (thread_ * line_bytes >= bytes) return;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(input + thread_ * line_bytes));
  }

  __device__ void carry(const TileMove& move) const {
    const auto aligned = [](const void* address) { return is_aligned(address, sizeof(Vector)); };
    const bool by_vectors =
        aligned(move.first) && aligned(move.second) && aligned(move.output) && aligned(move.onward);
    const unsigned vector_bytes = by_vectors ? move.bytes / sizeof(Vector) * sizeof(Vector) : 0;
    carry_vectors(move, vector_bytes);
    for (unsigned at = vector_bytes + thread_ * piece_bytes; at < move.bytes;
         at += setup_.threads * piece_bytes) {
      const unsigned left = move.bytes - at;
      Vector piece = load_piece(move.first + at, left);
      if (move.second != nullptr) {
        piece = combine(reduction(), piece, load_piece(move.second + at, left));
      }
      if (move.finishes) piece = finish(reduction(), piece);
      if (move.output != nullptr) store_piece(move.output + at, left, piece);
      if (move.onward != nullptr) store_piece(move.onward + at, left, piece);
    }
  }

  /// Each thread has several loads in flight, since their latency is what limits a block.
  __device__ void carry_vectors(const TileMove& move, unsigned bytes) const {
    constexpr unsigned depth = is_float_sum ? 4 : 2;
    const unsigned stride = setup_.threads * sizeof(Vector);
    for (unsigned base = thread_ * sizeof(Vector); base < bytes; base += depth * stride) {
      Vector first[depth];
      Vector second[depth];
#pragma unroll
      for (unsigned i = 0; i < depth; ++i) {
        const unsigned at = base + i * stride;
        if (at >= bytes) continue;
        first[i] = stream_vector(move.first + at);
        if (move.second != nullptr) second[i] = stream_vector(move.second + at);
      }
#pragma unroll
      for (unsigned i = 0; i < depth; ++i) {
        const unsigned at = base + i * stride;
        if (at >= bytes) continue;
        if (move.second != nullptr) first[i] = combine(reduction(), first[i], second[i]);
        if (move.finishes) first[i] = finish(reduction(), first[i]);
        if (move.onward != nullptr) store_vector(move.onward + at, first[i]);
        if (move.output != nullptr) store_final_vector(move.output + at, first[i]);
      }
    }
  }

  const RingLaunch& launch_;
  const RingCall& call_;
};

/// For all-reduce, each rank writes 2(N-1)/N of the buffer over its outgoing edge.
template <bool is_float_sum>
__global__ void __launch_bounds__(ring_block_threads, 1)
    ring_kernel(const __grid_constant__ RingLaunch launch) {
  await_earlier_kernel();
  Lane<is_float_sum>(launch).run();
}

}  // namespace

void load_ring_kernel() {
  load_kernel(ring_kernel<true>);
  load_kernel(ring_kernel<false>);
}

void launch_ring(const RingLaunch& launch, cudaStream_t stream) {
  const int blocks = launch.lanes.tiling.blocks;
  if (launch.call.reduction.is_float_sum()) {
    launch_chained<ring_kernel<true>>(launch, blocks, ring_block_threads, stream);
  } else {
    launch_chained<ring_kernel<false>>(launch, blocks, ring_block_threads, stream);
  }
}

}  // namespace ringside::collectives
