#pragma once

#include "kernels/probes/gpu/parts/launch.hpp"
#include "kernels/probes/gpu/parts/test_data.cuh"
#include "kernels/probes/gpu/workloads.hpp"

namespace ringside::probes {

/// A probe that turns one array of floats into another, and whose every element is checked.
class ArrayWorkload : public ProbeWorkload {
 public:
  ArrayWorkload(const Context& context, std::size_t inputs, std::size_t outputs)
      : ProbeWorkload(context), input_(inputs), output_(outputs) {}

  void fill_inputs(std::uint64_t seed) override { fill_random(input_, seed, stream()); }
  void poison_outputs() override { poison(output_, stream()); }

  /// Compares each output with `expected(input, i)`.
  template <typename Reference>
  Verification compare(double tolerance, Reference expected) const {
    for_each_index(
        output_.size(), stream(),
        [=, input = input(), output = output(), log = log_.begin(stream())] __device__(
            std::size_t i) { log.expect_close(i, output[i], expected(input, i), tolerance); });
    return log_.end(stream());
  }

 protected:
  [[nodiscard]] float* input() const { return input_.data(); }
  [[nodiscard]] float* output() const { return output_.data(); }

 private:
  DeviceBuffer<float> input_;
  DeviceBuffer<float> output_;
  MismatchLog log_;
};

/// The reference for a copy.
struct SameElement {
  __device__ double operator()(const float* input, std::size_t i) const { return input[i]; }
};

}  // namespace ringside::probes
