// What a launch costs: a chain of kernels that do next to nothing, queued one by one, or recorded
// once as a graph and queued with a single call.

#include <optional>

#include "cuda/gpu/stream.hpp"
#include "kernels/probes/gpu/parts/array_workload.cuh"

namespace ringside::probes {
namespace {

__global__ void launch_link(const float* from, float* to) { *to = *from + 1; }

struct StartPlusLinks {
  __device__ double operator()(const float* start, std::size_t i) const { return *start + i + 1.0; }
};

class LaunchWorkload : public ArrayWorkload {
 public:
  LaunchWorkload(const Launch& probe, const Context& context)
      : ArrayWorkload(context, 1, probe.launches), launches_(probe.launches) {
    if (probe.as_graph) graph_.emplace(stream(), [this] { queue_chain(); });
  }

  void run() override { graph_ ? graph_->launch(stream()) : queue_chain(); }
  Verification verify() override { return compare(1e-3, StartPlusLinks{}); }
  [[nodiscard]] Clock clock() const override { return Clock::stream; }
  void describe(Measurement& measurement) override {
    measurement.metrics["launch_us"] = measurement.time_us / launches_;
  }

 private:
  void queue_chain() const {
    for (int i = 0; i < launches_; ++i) {
      launch_link<<<1, 1, 0, stream()>>>(i == 0 ? input() : output() + i - 1, output() + i);
    }
    check_launch("launch a chain");
  }

  int launches_;
  std::optional<Graph> graph_;
};

}  // namespace

Made make(const Launch& probe, const Context& context) {
  return std::make_unique<LaunchWorkload>(probe, context);
}

}  // namespace ringside::probes
