#pragma once

#include "collectives/engines/gpu/kernel_types.hpp"
#include "collectives/engines/ring/schedule.hpp"
#include "collectives/engines/ring/shape.hpp"

namespace ringside::collectives {

// A lane is a group of threads that carries one tile at a time through all of its stages. It talks
// only to the same lane of its two neighbours, in numbered messages. Message m goes into slot
// m % ring_slots of the receiver's queue, or, if it is a finished tile and the edge is peer memory,
// straight into the receiver's output.

inline constexpr int ring_slots = 2;

/// One direction of an edge, as a kernel at either end sees it. Each array has an entry a lane.
struct RingQueue {
  std::byte* slots;  ///< ring_slots for each lane.
  Flag* sent;        ///< Raised by the sender, in memory that the receiver polls.
  Flag* consumed;    ///< Raised by the receiver, in memory that the sender polls.
  /// For an edge that the host carries over MPI: the size of each slot's message. Else null.
  unsigned* message_bytes;
};

/// Kept on the GPU between calls, so that a graph can replay a launch.
struct LaneCounts {
  std::uint64_t sent;
  std::uint64_t received;
};

struct LaneSetup {
  RingQueue incoming;
  RingQueue outgoing;
  unsigned slot_bytes;
  Tiling tiling;
  int threads;  ///< Of each lane: whole warps, at least two, dividing ring_block_threads.
};

struct RingCall {
  const int* rank_at_position;
  const std::byte* input;
  std::byte* output;
  RingSchedule schedule;
  Chunking chunking;
  Reduction reduction;
  SpinLimit limit;
};

struct RingLaunch {
  RingCall call;
  LaneSetup lanes;
  LaneCounts* counts;
  std::byte* next_output;  ///< Null unless the outgoing edge is peer memory.
};

void load_ring_kernel();
void launch_ring(const RingLaunch& launch, cudaStream_t stream);

// The ring for small sizes, where a fence at each hop would cost more than sending twice the bytes.
// A lane is a warp, and a tile is 16 bytes for each of its threads.

inline constexpr unsigned packet_tile_bytes = 512;
/// Each lane's inbox has one slot of this many packets for every rank of the ring.
inline constexpr int packets_per_slot = 64;

struct PacketRingLaunch {
  RingCall call;
  const Packet* inbox;
  Packet* next_inbox;
  std::uint64_t* messages;  ///< How many each lane has sent, and so received, in earlier calls.
};

void load_packet_ring_kernel();
void launch_packet_ring(const PacketRingLaunch& launch, int blocks, int lanes_per_block,
                        cudaStream_t stream);

}  // namespace ringside::collectives
