#include <fmt/core.h>

#include <algorithm>

#include "collectives/engines/engines.hpp"
#include "collectives/engines/gpu/peer_memory.hpp"
#include "collectives/engines/ring/gpu/kernels.hpp"
#include "collectives/engines/ring/gpu/mpi_edge.hpp"
#include "core/units.hpp"
#include "cuda/gpu/stream.hpp"
#include "mpi/runtime.hpp"

namespace ringside::collectives {
namespace {

/// Offsets in each rank's PeerMemory. All before `slots` begins as zeros.
struct RingLayout {
  std::size_t consumed;  ///< Of the outgoing edge. The incoming edge's `sent` flags are at 0.
  std::size_t counts;
  std::size_t packet_counts;
  std::size_t packets;
  std::size_t slots;
  std::size_t buffers;

  RingLayout(const RingShape& shape, int ranks)
      : consumed(shape.lanes() * sizeof(Flag)),
        counts(2 * consumed),
        packet_counts(counts + shape.lanes() * sizeof(LaneCounts)),
        packets(round_up(packet_counts + shape.packet_lanes * sizeof(std::uint64_t), 4 * KiB)),
        slots(packets + sizeof(Packet) * packets_per_slot * ranks * shape.packet_lanes),
        buffers(slots + std::size_t{shape.slot_bytes} * ring_slots * shape.lanes()) {}

  [[nodiscard]] RingQueue queue(std::byte* sender, std::byte* receiver) const {
    return {receiver + slots, reinterpret_cast<Flag*>(receiver),
            reinterpret_cast<Flag*>(sender + consumed), nullptr};
  }
};

/// Collective: for each rank, whether its outgoing edge is peer memory. Both ends must be able to
/// map each other, which is tried on a small block.
std::vector<char> find_peer_edges(const RankGroup& group, const RingOrder& order,
                                  const EngineTuning& tuning) {
  PeerMemory trial(group, 1, 0);
  const int rank = group.rank();
  std::string trouble;
  const auto can_map = [&](int sender, int other) {
    const RankPlace& place = group.members()[other];
    if (tuning.forces_mpi(group.members()[sender].rank) || place.host != group.job().place().host) {
      return false;
    }
    if (trouble.empty()) trouble = trial.map(other).why_not;
    return trial.map(other).memory != nullptr;
  };
  struct Reach {
    bool next;
    bool previous;
  };
  const auto reach = group.processes().all_gather(
      Reach{can_map(rank, order.next(rank)), can_map(order.previous(rank), order.previous(rank))});
  trouble = group.processes().first_text(trouble);
  if (!trouble.empty()) group.job().say("ring falls back to MPI inside a node: " + trouble);
  std::vector<char> by_peer(reach.size());
  for (int sender = 0; sender < group.ranks(); ++sender) {
    by_peer[sender] = static_cast<char>(reach[sender].next && reach[order.next(sender)].previous);
  }
  return by_peer;
}

class GpuRingEngine : public CollectiveEngine {
 public:
  GpuRingEngine(const EngineKind& kind, const RankGroup& group, std::size_t bytes,
                const EngineTuning& tuning)
      : kind_(&kind),
        group_(&group),
        order_(group.members()),
        by_peer_(group.job().kept<std::vector<char>>(
            fmt::format("ring edges of {}: {}", group.name(), tuning.mpi_edges_text()),
            [&] {
              return std::make_unique<std::vector<char>>(find_peer_edges(group, order_, tuning));
            })),
        mpi_edges_(static_cast<int>(std::count(by_peer_.begin(), by_peer_.end(), 0))),
        mpi_on_gpu_(!tuning.stages_mpi_edges && mpi_is_cuda_aware() &&
                    !has_mpi_edge_inside_a_host()),
        shape_(mpi_edges_ > 0
                   ? RingShape::for_mpi(std::min(blocks_for_each_rank(group, tuning.blocks, 32),
                                                 tuning.blocks.value_or(8)),
                                        mpi_on_gpu_)
                   : RingShape::for_peers(blocks_for_each_rank(group, tuning.blocks, 32))),
        layout_(shape_, group.ranks()),
        rank_at_position_(order_.ranks().size()),
        edges_(group.processes()),
        peers_(group, layout_.buffers + bytes, layout_.slots) {
    load_ring_kernel();
    load_packet_ring_kernel();
    upload(rank_at_position_.data(), order_.ranks(), group.job().stream());
    connect();
  }

  [[nodiscard]] std::byte* memory(int /*local_rank*/) const override {
    return peers_.own() + layout_.buffers;
  }
  [[nodiscard]] bool uses_host_memory() const override { return false; }
  [[nodiscard]] bool needs_host() const override { return mpi_edges_ > 0; }
  [[nodiscard]] std::string why_not(const CollectiveCall& call) const override {
    return why_ours_cannot(*kind_, call, Backend::cuda);
  }

  void start(const CollectiveCall& call, std::span<const StreamHandle> streams) override {
    if (call.count == 0) return;
    const RingCall ring_call{
        .rank_at_position = rank_at_position_.data(),
        .input = memory(0) + call.send_offset,
        .output = memory(0) + call.receive_offset,
        .schedule = {call.collective, order_.position_of(group_->rank()), group_->ranks()},
        .chunking = chunking_of(call),
        .reduction = Reduction::of(call, group_->ranks()),
        .limit = peers_.guard().limit()};
    if (goes_in_packets(ring_call.chunking)) {
      start_packets(ring_call, streams.front());
      return;
    }
    const RingLaunch launch{
        .call = ring_call,
        .lanes = {incoming_, outgoing_, shape_.slot_bytes,
                  shape_.tiling(ring_call.chunking.chunk_bytes), shape_.lane_threads()},
        .counts = reinterpret_cast<LaneCounts*>(peers_.own() + layout_.counts),
        .next_output = next_ == nullptr ? nullptr : next_ + layout_.buffers + call.receive_offset};
    edges_.start([&] { launch_ring(launch, streams.front()); }, *this, streams.front());
  }

  bool advance() override {
    peers_.guard().require_running(neighbours_);
    return edges_.advance();
  }

  void describe(const CollectiveCall& call, Measurement& measurement) override {
    measurement.notes[note::algorithm] = "RING";
    measurement.notes["edges"] =
        mpi_edges_ == 0 ? "peer"
                        : fmt::format("{} peer, {} mpi ({})", group_->ranks() - mpi_edges_,
                                      mpi_edges_, mpi_on_gpu_ ? "CUDA-aware" : "pinned");
    if (call.count == 0) return;
    measurement.metrics["blocks"] = blocks_used(chunking_of(call));
    measurement.notes[note::protocol] = goes_in_packets(chunking_of(call)) ? "PACKETS" : "TILES";
  }

 private:
  /// There a CUDA-aware MPI opens IPC handles, which may wait for the kernel that waits for MPI.
  [[nodiscard]] bool has_mpi_edge_inside_a_host() const {
    const auto members = group_->members();
    return std::any_of(order_.ranks().begin(), order_.ranks().end(), [&](int rank) {
      return by_peer_[rank] == 0 && members[rank].host == members[order_.next(rank)].host;
    });
  }

  [[nodiscard]] Chunking chunking_of(const CollectiveCall& call) const {
    return Chunking::of(call.collective, call.count * element_bytes(call.type), group_->ranks(),
                        call.in_place());
  }

  [[nodiscard]] bool goes_in_packets(const Chunking& chunking) const {
    // Past two tiles for each lane, or past what the cache holds, the doubled bytes cost more.
    return chunking.chunk_bytes <= std::size_t{2} * packet_tile_bytes * shape_.packet_lanes &&
           chunking.total_bytes <= 2 * MiB;
  }

  [[nodiscard]] int blocks_used(const Chunking& chunking) const {
    const std::size_t bytes = chunking.chunk_bytes;
    if (!goes_in_packets(chunking)) return shape_.tiling(bytes).blocks;
    return static_cast<int>(
        std::min<std::size_t>(shape_.blocks, divide_up(bytes, 4 * packet_tile_bytes)));
  }

  void start_packets(const RingCall& call, cudaStream_t stream) const {
    const int blocks = blocks_used(call.chunking);
    const std::size_t tiles = divide_up(call.chunking.chunk_bytes, packet_tile_bytes);
    launch_packet_ring({call, reinterpret_cast<const Packet*>(peers_.own() + layout_.packets),
                        reinterpret_cast<Packet*>(next_ + layout_.packets),
                        reinterpret_cast<std::uint64_t*>(peers_.own() + layout_.packet_counts)},
                       blocks, std::min<int>(packet_lanes_per_block, divide_up(tiles, blocks)),
                       stream);
  }

  std::byte* mapped(int rank) {
    const PeerMemory::Mapping& mapping = peers_.map(rank);
    if (mapping.memory == nullptr) throw SetupError(mapping.why_not);
    return mapping.memory;
  }

  void connect() {
    const int next = order_.next(group_->rank());
    const int previous = order_.previous(group_->rank());
    neighbours_ = fmt::format("rank {} or {}", group_->members()[previous].rank,
                              group_->members()[next].rank);
    const Communicator carrier =
        mpi_edges_ > 0 ? group_->processes().split(0) : group_->processes();
    const auto open = [&](MpiEdge::End end, int peer) {
      return edges_.open(carrier, end, peer, shape_, mpi_on_gpu_);
    };
    if (by_peer_[group_->rank()] != 0) {
      outgoing_ = layout_.queue(peers_.own(), mapped(next));
      next_ = mapped(next);
    } else {
      outgoing_ = open(MpiEdge::End::sending, next);
    }
    incoming_ = by_peer_[previous] != 0 ? layout_.queue(mapped(previous), peers_.own())
                                        : open(MpiEdge::End::receiving, previous);
  }

  const EngineKind* kind_;
  const RankGroup* group_;
  RingOrder order_;
  std::vector<char> by_peer_;
  int mpi_edges_;
  bool mpi_on_gpu_;
  RingShape shape_;
  RingLayout layout_;
  DeviceBuffer<int> rank_at_position_;
  MpiEdges edges_;
  PeerMemory peers_;  ///< After all else that kernels use, since its destructor waits for them.
  RingQueue incoming_{};
  RingQueue outgoing_{};
  std::byte* next_ = nullptr;  ///< The next rank's PeerMemory, if the edge to it is one.
  std::string neighbours_;
};

}  // namespace

std::unique_ptr<CollectiveEngine> make_gpu_ring_engine(const EngineOrder& order) {
  return std::make_unique<GpuRingEngine>(order.kind, order.group, order.bytes, order.tuning);
}

}  // namespace ringside::collectives
