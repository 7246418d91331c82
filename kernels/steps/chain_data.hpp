#pragma once

#include <cmath>
#include <deque>
#include <memory>
#include <vector>

#include "core/arithmetic.hpp"
#include "kernels/steps/chain_kernels.hpp"
#include "kernels/steps/optimizer_data.hpp"

namespace ringside::steps {

inline constexpr double dropout_rate = 0.1;

template <typename Arrays>
void fill_evenly(const Arrays& arrays, Bf16* target, std::size_t count, std::uint64_t seed,
                 float limit) {
  arrays.for_each(count, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
    target[i] = Bf16(limit * signed_unit(seed, i));
  });
}

RINGSIDE_HOST_DEVICE inline double biased_input(const Chain& chain, std::size_t i) {
  return static_cast<double>(chain.input[i]) + chain.bias[i % chain.columns];
}

/// The tolerance allows for the unfused form, which rounds after each of its kernels. It is far too
/// small to hide a wrong mask.
template <typename Arrays>
Verification check_forward(const Arrays& arrays, const Chain& chain) {
  return arrays.check(chain.count(), [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
    const double x = biased_input(chain, i);
    const double mask = chain.dropout.factor_at(i);
    const double expected = gelu<ExactUnit>(x) * mask + chain.residual[i];
    return ElementCheck{chain.output[i], expected,
                        bf16_rounding * (std::fabs(expected) + 4 * std::fabs(x) * mask)};
  });
}

template <typename Arrays>
Verification check_backward(const Arrays& arrays, const Chain& chain) {
  Verification result = arrays.check(chain.count(), [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
    const double masked =
        static_cast<double>(chain.output_gradient[i]) * chain.dropout.factor_at(i);
    return ElementCheck{chain.input_gradient[i],
                        masked * gelu_slope<ExactUnit>(biased_input(chain, i)),
                        4 * bf16_rounding * std::fabs(masked)};
  });
  // The fused form sums before it rounds, and those differences grow as a random walk.
  result.merge(arrays.check(chain.columns, [=] RINGSIDE_HOST_DEVICE(std::size_t column) {
    double sum = 0;
    double squares = 0;
    for (std::size_t row = 0; row < chain.rows; ++row) {
      const double term = chain.input_gradient[row * chain.columns + column];
      sum += term;
      squares += term * term;
    }
    return ElementCheck{chain.bias_gradient[column], sum,
                        bf16_rounding * (1.1 * std::fabs(sum) + 5 * std::sqrt(squares))};
  }));
  return result;
}

/// The share of elements that the forward pass dropped, read from its output alone: among those
/// whose activation is too large to round away, a dropped one equals its residual.
template <typename Arrays>
double dropped_share(const Arrays& arrays, const Chain& chain) {
  double counts[2] = {};
  for (const bool only_dropped : {false, true}) {
    counts[only_dropped ? 1 : 0] =
        arrays.sum(chain.count(), [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
          const bool is_dropped = chain.output[i].bits == chain.residual[i].bits;
          return biased_input(chain, i) > 0.25 && (is_dropped || !only_dropped) ? 1.0 : 0.0;
        });
  }
  return counts[1] / std::fmax(1.0, counts[0]);
}

/// The forward pass, the backward pass, or train_step, which joins both to clip_adamw. There the
/// chain's input and bias are the weights being trained, and the loss is half the output's squared
/// norm, so that the output is its own gradient.
template <typename Loops>
class ChainData : public StepData {
 public:
  ChainData(StreamHandle stream, const StepSpec& spec, std::uint64_t dropout_key)
      : spec_(spec),
        loops_(stream),
        arrays_(stream),
        chain_{spec.rows, spec.columns, Dropout(dropout_rate, dropout_key)} {
    if (goes_forward()) {
      chain_.residual = allocate(chain_.count());
      chain_.output = allocate(chain_.count());
    }
    if (spec.step == Step::train_step) {
      StepSpec update = spec;
      update.tensors = {chain_.count(), chain_.columns};
      optimizer_ = std::make_unique<OptimizerData<Loops, Bf16>>(stream, update, 1);
      chain_.input = optimizer_->weights(0);
      chain_.bias = optimizer_->weights(1);
      chain_.output_gradient = chain_.output;
      chain_.input_gradient = optimizer_->gradient(0);
      chain_.bias_gradient = optimizer_->gradient(1);
      return;
    }
    chain_.input = allocate(chain_.count());
    chain_.bias = allocate(chain_.columns);
    if (goes_backward()) {
      chain_.output_gradient = allocate(chain_.count());
      chain_.input_gradient = allocate(chain_.count());
      chain_.bias_gradient = allocate(chain_.columns);
    }
  }

  std::vector<StepKernel> kernels() override {
    KernelList list(loops_);
    if (goes_forward()) add_forward(list, chain_, spec_.fused);
    if (goes_backward()) add_backward(list, chain_, spec_.fused);
    std::vector<StepKernel> kernels = list.take();
    if (optimizer_) {
      for (StepKernel& kernel : optimizer_->kernels()) kernels.push_back(std::move(kernel));
    }
    return kernels;
  }

  void fill(std::uint64_t seed) override {
    const std::size_t count = chain_.count();
    if (optimizer_) {
      optimizer_->fill(seed);
    } else {
      fill_evenly(arrays_, chain_.input, count, seed, 2);
      fill_evenly(arrays_, chain_.bias, chain_.columns, seed + 1, 1);
    }
    if (goes_forward()) {
      fill_evenly(arrays_, chain_.residual, count, seed + 4, 1);
      arrays_.poison(chain_.output, count);
    } else {
      fill_evenly(arrays_, chain_.output_gradient, count, seed + 4, 1);
    }
    if (goes_backward()) {
      arrays_.poison(chain_.input_gradient, count);
      arrays_.poison(chain_.bias_gradient, chain_.columns);
    }
  }

  /// Each stage is checked against what the stage before it really gave.
  Verification check() override {
    Verification result;
    if (optimizer_) {
      result = optimizer_->check();
      optimizer_->restore_weights();
    }
    if (goes_forward()) result.merge(check_forward(arrays_, chain_));
    if (goes_backward()) result.merge(check_backward(arrays_, chain_));
    return result;
  }

  [[nodiscard]] double input_bytes() const override {
    const auto matrix_bytes = static_cast<double>(chain_.count() * sizeof(Bf16));
    // In train_step the weights and the residual are read, and the gradient is made.
    return optimizer_ ? optimizer_->input_bytes() + matrix_bytes : 2 * matrix_bytes;
  }

  void describe(Measurement& measurement) override {
    if (goes_forward()) measurement.metrics["dropped_share"] = dropped_share(arrays_, chain_);
  }

 private:
  using Arrays = typename Loops::Arrays;

  [[nodiscard]] bool goes_forward() const { return spec_.step != Step::backward; }
  [[nodiscard]] bool goes_backward() const { return spec_.step != Step::forward; }

  Bf16* allocate(std::size_t count) {
    return buffers_.emplace_back(spec_.skew + count).data() + spec_.skew;
  }

  StepSpec spec_;
  Loops loops_;
  Arrays arrays_;
  Chain chain_;
  std::deque<typename Arrays::template Buffer<Bf16>> buffers_;
  std::unique_ptr<OptimizerData<Loops, Bf16>> optimizer_;
};

template <typename Loops>
std::unique_ptr<StepData> make_step_data(StreamHandle stream, int rank, const StepSpec& spec) {
  if (spec.tensors.empty()) return std::make_unique<ChainData<Loops>>(stream, spec, scramble(rank));
  const float loss_scale = spec.step == Step::clip_adamw ? 1024 : 1;
  if (spec.mixed) return std::make_unique<OptimizerData<Loops, Bf16>>(stream, spec, loss_scale);
  return std::make_unique<OptimizerData<Loops, float>>(stream, spec, loss_scale);
}

}  // namespace ringside::steps
