#include "overlap/ddp/ddp_step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "core/arithmetic.hpp"
#include "core/statistics.hpp"
#include "core/units.hpp"
#include "harness/job.hpp"
#include "overlap/ddp/back_end.hpp"

namespace ringside::overlap {
namespace {

constexpr const char* backward_stage = "backward";
constexpr const char* optimizer_stage = "optimizer";
constexpr int meeting_index = -1;

void require_room(const Job& job, const Model& model) {
  std::uint64_t bytes = model.parameters() * (shared_bytes_per_parameter + 3 * sizeof(float));
  for (const Linear& layer : model.layers) {
    bytes += model.tokens * (2 * layer.inputs + layer.outputs) * sizeof(Bf16);
  }
  if (bytes <= job.memory_bytes()) return;
  throw CaseUnavailable(fmt::format("the model needs {}, and a rank may use {}",
                                    format_bytes(bytes), format_bytes(job.memory_bytes())));
}

class DdpStep : public Workload {
 public:
  DdpStep(Job& job, const DdpSpec& spec, const DdpParts& parts)
      : job_(&job),
        spec_(spec),
        optimizer_(parts.optimizer),
        buckets_(spec.model.parameters(), spec.bucket_bytes, job.ranks()) {
    require_room(job, spec.model);
    if (spec.communicates) {
      engine_ = parts.engines(job, spec.collective, meeting().send_offset + sizeof(float));
      std::string why_not = engine_->why_not(reduction(0));
      if (why_not.empty() && spec.is_sharded) why_not = engine_->why_not(gathering(0));
      if (!why_not.empty()) throw CaseUnavailable(why_not);
    }
    const auto make = job.backend() == Backend::cuda ? make_gpu_back_end : make_host_back_end;
    back_end_ = make(job, spec, engine_.get());
  }

  ~DdpStep() override {
    // This stops its kernels, which freeing the back end's memory would wait for.
    if (std::uncaught_exceptions() > 0) engine_.reset();
  }
  DdpStep(const DdpStep&) = delete;
  DdpStep& operator=(const DdpStep&) = delete;

  void prepare(std::uint64_t round) override {
    round_ = round;
    arrays().fill(scramble(round));
    if (spec_.computes) return;
    for (const LayerArrays& layer : arrays().layers()) queues().backward(layer);
    arrays().forget_peers_weights();
  }

  void run() override {
    reduced_ = 0;
    if (spec_.computes) go_backward();
    reduce_up_to(buckets_.elements);
    queues().join();
    if (!spec_.is_sharded) {
      update(0, 0, buckets_.elements);
      return;
    }
    for (int bucket = 0; bucket < buckets_.count(); ++bucket) {
      const std::size_t count = buckets_.shard_size(bucket);
      update(bucket, buckets_.first(bucket) + job_->rank() * count, count);
      if (spec_.communicates) queues().communicate(bucket, gathering(bucket));
    }
    queues().join();
  }

  Verification verify() override {
    Verification result = arrays().check();
    if (spec_.communicates) {
      const double own = arrays().fingerprint();
      const double first_ranks = job_->world().broadcast(own);
      if (result.wrong == 0 && own != first_ranks)
        result.add({buckets_.elements, first_ranks, own});
    }
    return result;
  }

  [[nodiscard]] Cost cost() const override {
    // Two products for each layer, with a multiplication and an addition in each term.
    const double flops = 4.0 * static_cast<double>(spec_.model.parameters() * spec_.model.tokens);
    return {.flops = spec_.computes ? flops : 0};
  }
  [[nodiscard]] Clock clock() const override { return Clock::stream; }
  [[nodiscard]] bool waits_for_peers() const override { return spec_.communicates; }

  void describe(Measurement& measurement) override {
    std::vector<double> backward_us;
    std::vector<double> communication_us;
    for (int pass = 0; pass < 3; ++pass) {
      measurement.timeline = trace();
      double backward_busy_us = 0;
      double communication_busy_us = 0;
      for (const StageSpan& span : measurement.timeline) {
        if (span.stage == optimizer_stage) continue;
        (span.stage == backward_stage ? backward_busy_us : communication_busy_us) +=
            span.end_us - span.start_us;
      }
      backward_us.push_back(job_->world().max(backward_busy_us));
      // A rank that is early also waits inside a collective; the last to arrive does not.
      communication_us.push_back(job_->world().min(communication_busy_us));
    }
    if (spec_.computes) measurement.metrics[backward_busy_metric] = median(backward_us);
    if (!spec_.communicates) return;
    measurement.metrics[communication_busy_metric] = median(communication_us);
    measurement.metrics["buckets"] = buckets_.count();
  }

 private:
  [[nodiscard]] StepArrays& arrays() const { return *back_end_.arrays; }
  [[nodiscard]] StepQueues& queues() const { return *back_end_.queues; }

  void go_backward() {
    int index = 0;
    for (const LayerArrays& layer : arrays().layers()) {
      queues().compute(backward_stage, index++, [&] { queues().backward(layer); });
      if (spec_.overlaps) reduce_up_to(layer.first + layer.shape.weights());
    }
  }

  /// Sends off the buckets that the first `ready` gradients fill.
  void reduce_up_to(std::size_t ready) {
    while (spec_.communicates && reduced_ < buckets_.count() &&
           buckets_.first(reduced_) + buckets_.size(reduced_) <= ready) {
      if (job_->shared_gpu() && spec_.computes && spec_.overlaps) {
        queues().communicate(meeting_index, meeting());
      }
      queues().communicate(reduced_, reduction(reduced_));
      ++reduced_;
    }
  }

  void update(int index, std::size_t first, std::size_t count) {
    if (!spec_.computes) return;
    const ParameterRange all = arrays().parameters();
    queues().compute(optimizer_stage, index, [&] {
      optimizer_(*job_, ddp_adamw, ddp_step_number,
                 {count, all.gradient + first, all.master + first, all.first + first,
                  all.second + first, all.weights + first});
    });
  }

  [[nodiscard]] CollectiveCall reduction(int bucket) const {
    const std::size_t offset = buckets_.first(bucket) * sizeof(float);
    return {.collective = spec_.is_sharded ? Collective::reduce_scatter : Collective::all_reduce,
            .op = ReduceOp::avg,
            .count = spec_.is_sharded ? buckets_.shard_size(bucket) : buckets_.size(bucket),
            .send_offset = offset,
            .receive_offset = offset};
  }

  [[nodiscard]] CollectiveCall gathering(int bucket) const {
    const std::size_t offset =
        buckets_.elements * sizeof(float) + buckets_.first(bucket) * sizeof(Bf16);
    return {.collective = Collective::all_gather,
            .type = DataType::bfloat16,
            .count = buckets_.shard_size(bucket),
            .send_offset = offset,
            .receive_offset = offset};
  }

  /// On a shared GPU, early ranks' collectives would spin on so many multiprocessors that a late
  /// rank's product finds no room, and all wait for ever. So ranks first meet in this tiny call.
  [[nodiscard]] CollectiveCall meeting() const {
    const std::size_t offset = buckets_.elements * shared_bytes_per_parameter;
    return {.count = 1, .send_offset = offset, .receive_offset = offset};
  }

  /// One more iteration, with each stage's start and end.
  std::vector<StageSpan> trace() {
    Processor& processor = job_->processor();
    prepare(round_);
    processor.empty_cache();
    processor.synchronize();
    job_->world().barrier();
    queues().begin_trace();
    run();
    job_->world().wait_until([&] { return processor.is_idle(); });
    std::vector<StageSpan> spans = queues().end_trace();
    std::erase_if(spans, [](const StageSpan& span) { return span.chunk == meeting_index; });
    return spans;
  }

  Job* job_;
  DdpSpec spec_;
  Optimizer optimizer_;
  Buckets buckets_;
  std::unique_ptr<CollectiveEngine> engine_;
  StepBackEnd back_end_;
  std::uint64_t round_ = 0;
  int reduced_ = 0;  ///< Buckets sent off in this iteration.
};

}  // namespace

std::unique_ptr<Workload> make_ddp_step(Job& job, const DdpSpec& spec, const DdpParts& parts) {
  return std::make_unique<DdpStep>(job, spec, parts);
}

}  // namespace ringside::overlap
