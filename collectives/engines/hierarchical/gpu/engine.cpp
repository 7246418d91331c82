#include <fmt/core.h>

#include <algorithm>

#include "collectives/engines/gpu/peer_memory.hpp"
#include "collectives/engines/hierarchical/gpu/kernel.hpp"
#include "collectives/engines/ring/gpu/mpi_edge.hpp"
#include "mpi/runtime.hpp"

namespace ringside::collectives {
namespace {

class HierarchicalEngine : public CollectiveEngine {
 public:
  HierarchicalEngine(const EngineOrder& order, RingGrid grid)
      : kind_(&order.kind),
        group_(&order.group),
        grid_(std::move(grid)),
        mpi_on_gpu_(!order.tuning.stages_mpi_edges && mpi_is_cuda_aware()),
        shape_(shape_for(order.tuning)),
        buffers_offset_(round_up(shape_.lanes() * sizeof(LaneControl), 4 * KiB)),
        rank_at_position_(grid_.length()),
        edges_(group_->processes()),
        peers_(*group_, buffers_offset_ + order.bytes, buffers_offset_) {
    load_hierarchical_kernel();
    std::vector<int> ring(grid_.length());
    for (int i = 0; i < grid_.length(); ++i) ring[i] = grid_.at(i, grid_.rail());
    upload(rank_at_position_.data(), ring, group_->job().stream());
    launch_ = {.rail = grid_.rail(),
               .rails = grid_.rails(),
               .rank_at_position = rank_at_position_.data(),
               .limit = peers_.guard().limit(),
               .lanes = {.slot_bytes = shape_.slot_bytes, .threads = shape_.lane_threads()}};
    if (grid_.length() == 1) return;
    const Communicator carrier = group_->processes().split(0);
    launch_.lanes.outgoing =
        edges_.open(carrier, MpiEdge::End::sending, grid_.next(), shape_, mpi_on_gpu_);
    launch_.lanes.incoming =
        edges_.open(carrier, MpiEdge::End::receiving, grid_.previous(), shape_, mpi_on_gpu_);
  }

  /// Gives why it cannot reach one of them; empty if it can.
  std::string map_mates() {
    for (int i = 0; i < grid_.rails(); ++i) {
      const PeerMemory::Mapping& mapping = peers_.map(grid_.at(grid_.position(), grid_.rail() + i));
      if (mapping.memory == nullptr) return mapping.why_not;
      launch_.mates.at(i) = mapping.memory;
    }
    return "";
  }

  [[nodiscard]] std::byte* memory(int /*local_rank*/) const override {
    return peers_.own() + buffers_offset_;
  }
  [[nodiscard]] bool uses_host_memory() const override { return false; }
  [[nodiscard]] bool needs_host() const override { return grid_.length() > 1; }
  [[nodiscard]] std::string why_not(const CollectiveCall& call) const override {
    return why_ours_cannot(*kind_, call, Backend::cuda);
  }

  void start(const CollectiveCall& call, std::span<const StreamHandle> streams) override {
    if (call.count == 0) return;
    launch_.input_offset = buffers_offset_ + call.send_offset;
    launch_.output_offset = buffers_offset_ + call.receive_offset;
    launch_.schedule = {call.collective, grid_.position(), grid_.length()};
    launch_.chunking = chunking_of(call);
    launch_.reduction = Reduction::of(call, group_->ranks());
    launch_.lanes.tiling = shape_.tiling(launch_.chunking.chunk_bytes);
    edges_.start([&] { launch_hierarchical(launch_, streams.front()); }, *this, streams.front());
  }

  bool advance() override {
    peers_.guard().require_running(awaited_);
    return edges_.advance();
  }

  void describe(const CollectiveCall& call, Measurement& measurement) override {
    measurement.notes[note::algorithm] = "HIERARCHICAL";
    measurement.notes[note::protocol] = "TILES";
    measurement.notes["edges"] = grid_.length() == 1
                                     ? "peer"
                                     : fmt::format("{} rails of mpi ({})", grid_.rails(),
                                                   mpi_on_gpu_ ? "CUDA-aware" : "pinned");
    if (call.count == 0) return;
    measurement.metrics["blocks"] = shape_.tiling(chunking_of(call).chunk_bytes).blocks;
  }

 private:
  [[nodiscard]] RingShape shape_for(const EngineTuning& tuning) const {
    const int blocks =
        std::min(blocks_for_each_rank(*group_, tuning.blocks, 16), tuning.blocks.value_or(16));
    return grid_.length() == 1 ? RingShape::without_edges(blocks)
                               : RingShape::for_mpi(blocks, mpi_on_gpu_);
  }

  [[nodiscard]] Chunking chunking_of(const CollectiveCall& call) const {
    return Chunking::of(call.collective, call.count * element_bytes(call.type), group_->ranks(),
                        call.in_place());
  }

  const EngineKind* kind_;
  const RankGroup* group_;
  RingGrid grid_;
  std::string awaited_ = "another rank of its node or of its rail";
  bool mpi_on_gpu_;
  RingShape shape_;
  std::size_t buffers_offset_;
  DeviceBuffer<int> rank_at_position_;
  MpiEdges edges_;
  PeerMemory peers_;  ///< After all else that kernels use, since its destructor waits for them.
  HierarchicalLaunch launch_{};
};

}  // namespace

std::unique_ptr<CollectiveEngine> make_gpu_hierarchical_engine(const EngineOrder& order) {
  RingGrid grid = RingGrid::by_rail(order.group);
  if (grid.rails() > most_mates) {
    throw CaseUnavailable(fmt::format("hierarchical runs on up to {} ranks a node", most_mates));
  }
  auto engine = std::make_unique<HierarchicalEngine>(order, std::move(grid));
  const std::string trouble = order.group.processes().first_text(engine->map_mates());
  if (trouble.empty()) return engine;
  engine.reset();  // In step with the other ranks, which unwinding would not be.
  throw CaseUnavailable(trouble);
}

}  // namespace ringside::collectives
