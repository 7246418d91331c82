#include <map>
#include <utility>

#include "cuda/gpu/blas.hpp"
#include "harness/gpu/gpu_arrays.cuh"
#include "overlap/ddp/step_arrays.hpp"
#include "overlap/gpu/stage_trace.hpp"

namespace ringside::overlap {
namespace {

BlasOperands input_gradient_operands(const LayerArrays& layer) {
  return {layer.output_gradient, layer.weights, layer.input_gradient};
}

BlasOperands weight_gradient_operands(const LayerArrays& layer) {
  return {layer.output_gradient, layer.input, layer.weight_gradient};
}

/// Computes on the job's stream. Communicates on one of high priority, so that a collective's
/// blocks start as soon as any of a product's end.
class GpuQueues : public StepQueues {
 public:
  /// The layers must hold data: cuBLASLt's kernels are chosen by timing them.
  GpuQueues(const Job& job, CollectiveEngine* engine, const std::vector<LayerArrays>& layers)
      : job_(&job), compute_(job.stream()), engine_(engine) {
    cudaStream_t stream = compute_;
    for (const LayerArrays& layer : layers) {
      if (products_.contains(shape_of(layer))) continue;
      const auto tokens = static_cast<std::int64_t>(layer.tokens);
      const auto [inputs, outputs] = shape_of(layer);
      products_.emplace(
          shape_of(layer),
          Products{BlasProduct({tokens, inputs, outputs}, input_gradient_operands(layer), stream),
                   BlasProduct({outputs, inputs, tokens, BlasType::bf16, BlasType::fp32, true},
                               weight_gradient_operands(layer), stream)});
    }
  }

  void compute(const char* stage, int index, const std::function<void()>& work) override {
    trace_.add(stage, index, compute_, work);
  }

  void backward(const LayerArrays& layer) override {
    const Products& products = products_.at(shape_of(layer));
    products.input_gradient.run(input_gradient_operands(layer), compute_);
    products.weight_gradient.run(weight_gradient_operands(layer), compute_);
  }

  void communicate(int index, const CollectiveCall& call) override {
    cudaStream_t stream = communication_.get();
    handover_.record(compute_);
    handover_.hold(stream);
    // The names are literals, so they end in a null.
    trace_.add(name_of(call.collective).data(), index, stream,
               [&] { engine_->start(call, stream); });
    engine_->advance();
  }

  void join() override {
    handover_.record(communication_.get());
    handover_.hold(compute_);
    // The host is far ahead of the GPU by now, so it can serve the edges that go over MPI.
    if (engine_ != nullptr) job_->world().wait_until([this] { return engine_->advance(); });
  }

  void begin_trace() override { trace_.begin(compute_); }
  std::vector<StageSpan> end_trace() override { return trace_.end(); }

 private:
  using Shape = std::pair<std::int64_t, std::int64_t>;
  struct Products {
    BlasProduct input_gradient;
    BlasProduct weight_gradient;
  };

  static Shape shape_of(const LayerArrays& layer) {
    return {layer.shape.inputs, layer.shape.outputs};
  }

  const Job* job_;
  cudaStream_t compute_;
  CollectiveEngine* engine_;
  Stream communication_{-1};
  Event handover_;
  std::map<Shape, Products> products_;
  StageTrace trace_;
};

}  // namespace

StepBackEnd make_gpu_back_end(Job& job, const DdpSpec& spec, CollectiveEngine* engine) {
  StepBackEnd back_end{std::make_unique<StepArraysOn<GpuArrays>>(job, spec, engine)};
  back_end.arrays->fill(0);
  std::string lack;
  try {
    back_end.queues = std::make_unique<GpuQueues>(job, engine, back_end.arrays->layers());
  } catch (const BlasUnavailable& unavailable) {
    lack = unavailable.what();
  }
  // All must leave together, because destroying the engine is collective.
  lack = job.world().first_text(lack);
  if (!lack.empty()) throw CaseUnavailable(lack);
  return back_end;
}

}  // namespace ringside::overlap
