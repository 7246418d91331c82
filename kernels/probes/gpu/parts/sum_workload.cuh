#pragma once

#include "kernels/probes/gpu/parts/launch.hpp"
#include "kernels/probes/gpu/parts/reduce.cuh"
#include "kernels/probes/gpu/parts/test_data.cuh"
#include "kernels/probes/gpu/workloads.hpp"

namespace ringside::probes {

/// A probe that adds up an array of floats, `passes` times over. They are small whole numbers of
/// either sign, so the total is exact in any order, and one lost element changes it.
class SumWorkload : public ProbeWorkload {
 public:
  SumWorkload(const Context& context, std::size_t count, int passes = 1)
      : ProbeWorkload(context), input_(count), passes_(passes) {}

  void fill_inputs(std::uint64_t seed) final {
    for_each_index(input_.size(), stream(), [=, input = input_.data()] __device__(std::size_t i) {
      const float unit = signed_unit(seed, i);
      input[i] = copysignf(floorf(fabsf(4 * unit)) + 1, unit);
    });
  }
  void poison_outputs() final { poison(total_, stream()); }

  Verification verify() final {
    const std::size_t shares = shares_.size();
    for_each_index(shares, stream(),
                   [=, input = input_.data(), count = input_.size(),
                    share = shares_.data()] __device__(std::size_t first) {
                     double sum = 0;
                     for (std::size_t i = first; i < count; i += shares) sum += input[i];
                     share[first] = sum;
                   });
    double expected = 0;
    for (const double share : download(shares_.data(), shares, stream())) expected += share;
    expected *= passes_;
    const double actual = download(total_.data(), 1, stream()).front();
    Verification verification;
    if (actual != expected) verification.add({0, expected, actual});
    return verification;
  }

 protected:
  [[nodiscard]] const DeviceBuffer<float>& input() const { return input_; }
  [[nodiscard]] float* total() const { return total_.data(); }
  void clear_total() const { fill_bytes(total(), 0, sizeof(float), stream()); }

 private:
  DeviceBuffer<float> input_;
  DeviceBuffer<float> total_{1};
  DeviceBuffer<double> shares_{65536};
  int passes_;
};

__device__ inline float sum_of(float4 four) { return (four.x + four.y) + (four.z + four.w); }

/// One atomic addition for the whole block.
__device__ inline void add_block_sum(float sum, float* total) {
  sum = block_reduce(sum, Add{});
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

}  // namespace ringside::probes
