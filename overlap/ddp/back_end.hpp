#pragma once

// What the step's schedule needs of a back end.

#include <functional>
#include <memory>
#include <vector>

#include "overlap/ddp/ddp_step.hpp"

namespace ringside::overlap {

/// One layer's matrices, row-major, with a row for each token in all but the weights' two.
struct LayerArrays {
  Linear shape;
  std::size_t tokens = 0;
  std::size_t first = 0;  ///< Its weights' place among all parameters.
  Bf16* input = nullptr;
  Bf16* output_gradient = nullptr;
  Bf16* input_gradient = nullptr;
  Bf16* weights = nullptr;
  float* weight_gradient = nullptr;
};

/// A queue for computing and one for communicating, which run at the same time.
class StepQueues {
 public:
  virtual ~StepQueues() = default;

  virtual void compute(const char* stage, int index, const std::function<void()>& work) = 0;
  /// Work for `compute`: the gradient of the input, then that of the weights. In that order, no
  /// peer can have new weights to send until this rank has read the old ones.
  virtual void backward(const LayerArrays& layer) = 0;
  /// The call follows all that has been given to either queue.
  virtual void communicate(int index, const CollectiveCall& call) = 0;
  /// Makes later computing wait for all communication so far.
  virtual void join() = 0;

  virtual void begin_trace() = 0;
  /// Both queues must be idle.
  virtual std::vector<StageSpan> end_trace() = 0;
};

/// The step's arrays and their reference.
class StepArrays {
 public:
  virtual ~StepArrays() = default;

  [[nodiscard]] virtual const std::vector<LayerArrays>& layers() const = 0;
  [[nodiscard]] virtual ParameterRange parameters() const = 0;
  virtual void fill(std::uint64_t seed) = 0;
  /// Poisons the weights in other ranks' shards.
  virtual void forget_peers_weights() = 0;
  /// Checks this rank against what one rank would get from every rank's batch.
  [[nodiscard]] virtual Verification check() = 0;
  /// Equal on two ranks if their parameters are, bit for bit.
  [[nodiscard]] virtual double fingerprint() = 0;
};

/// The step is large enough to show in Bf16 weights.
inline constexpr AdamWSettings ddp_adamw{.learning_rate = 0.05};
inline constexpr int ddp_step_number = 1000;

/// An engine's memory holds the gradients, and then the weights.
inline constexpr std::size_t shared_bytes_per_parameter = sizeof(float) + sizeof(Bf16);

struct StepBackEnd {
  std::unique_ptr<StepArrays> arrays;
  std::unique_ptr<StepQueues> queues;
};

/// `engine` is null if the step does not communicate.
StepBackEnd make_host_back_end(Job& job, const DdpSpec& spec, CollectiveEngine* engine);
StepBackEnd make_gpu_back_end(Job& job, const DdpSpec& spec, CollectiveEngine* engine);

}  // namespace ringside::overlap
