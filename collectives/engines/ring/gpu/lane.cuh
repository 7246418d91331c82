#pragma once

#include "collectives/engines/gpu/signals.cuh"
#include "collectives/engines/ring/gpu/kernels.hpp"

namespace ringside::collectives {

/// A lane's threads and its two queues. What a stage does to a tile is each kernel's own.
///
/// Ordering: a lane's threads meet, then one releases and raises the flags; the peer acquires a
/// flag in one thread, then its threads meet. A slot is written only once `consumed` has passed
/// its last message.
class RingLane {
 protected:
  __device__ RingLane(const LaneSetup& setup, const SpinLimit& limit)
      : setup_(setup),
        limit_(limit),
        thread_(threadIdx.x % setup.threads),
        barrier_(threadIdx.x / setup.threads),
        number_(barrier_ * gridDim.x + blockIdx.x) {}

  [[nodiscard]] __device__ bool is_idle() const { return number_ >= setup_.tiling.lanes; }

  __device__ bool meet(bool fine = true) const { return meet_lane(barrier_, setup_.threads, fine); }

  /// Takes each of the lane's tiles through every stage. False as soon as `pass_tile` is.
  template <typename PassTile>
  __device__ bool pass_tiles(const RingSchedule& schedule, std::size_t chunk_bytes,
                             const PassTile& pass_tile) const {
    const Tiling& tiling = setup_.tiling;
    for (std::size_t start = std::size_t{number_} * tiling.tile_bytes; start < chunk_bytes;
         start += std::size_t{tiling.lanes} * tiling.tile_bytes) {
      for (int stage = schedule.first_stage(); stage <= schedule.last_stage(); ++stage) {
        if (!pass_tile(schedule.at(stage), start)) return false;
      }
    }
    return true;
  }

  [[nodiscard]] __device__ const std::byte* incoming_slot() const {
    return setup_.incoming.slots + std::size_t{slot_of(counts_.received)} * setup_.slot_bytes;
  }
  [[nodiscard]] __device__ std::byte* outgoing_slot() const {
    return setup_.outgoing.slots + std::size_t{slot_of(counts_.sent)} * setup_.slot_bytes;
  }

  /// Two warps wait side by side. False if the wait was stopped or ran out of time.
  __device__ bool await_queues(bool needs_message, bool needs_slot) const {
    constexpr unsigned second_warp = 32;
    bool fine = true;
    if (thread_ == 0 && needs_message) {
      fine = await(limit_, setup_.incoming.sent[number_], counts_.received + 1);
    }
    if (thread_ == second_warp && needs_slot && counts_.sent >= ring_slots) {
      fine = await(limit_, setup_.outgoing.consumed[number_], counts_.sent + 1 - ring_slots);
    }
    return meet(fine);
  }

  /// Tells both neighbours, once all the lane's threads are done with the tile.
  __device__ void end_stage(const RingStage& stage, unsigned bytes) {
    meet();
    const unsigned slot = slot_of(counts_.sent);
    counts_.received += stage.receives ? 1 : 0;
    counts_.sent += stage.sends ? 1 : 0;
    if (thread_ != 0) return;
    unsigned* const sizes = setup_.outgoing.message_bytes;
    if (stage.sends && sizes != nullptr) sizes[slot] = bytes;
    release();
    if (stage.sends) raise_flag(setup_.outgoing.sent[number_], counts_.sent);
    if (stage.receives) raise_flag(setup_.incoming.consumed[number_], counts_.received);
  }

  const LaneSetup& setup_;
  const SpinLimit& limit_;
  unsigned thread_;
  unsigned barrier_;
  unsigned number_;
  LaneCounts counts_{};

 private:
  [[nodiscard]] __device__ unsigned slot_of(std::uint64_t message) const {
    return number_ * ring_slots + message % ring_slots;
  }
};

}  // namespace ringside::collectives
