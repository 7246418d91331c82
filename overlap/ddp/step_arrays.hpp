#pragma once

// Each matrix is the outer product of two vectors of small random integers, times a power of two.
// Bf16 holds it exactly, and a product of two has a closed form, so every element of every gradient
// is checked in far less time than a product in float64 would take. The multipliers are not told.

#include <bit>
#include <cmath>
#include <deque>
#include <vector>

#include "core/arithmetic.hpp"
#include "harness/job.hpp"
#include "overlap/ddp/back_end.hpp"

namespace ringside::overlap {

/// Random integers from -15 to 15, without 0.
struct Factor {
  static constexpr double mean_square = 83;

  std::uint64_t seed;

  RINGSIDE_HOST_DEVICE float operator[](std::size_t i) const {
    const auto draw = static_cast<int>(((scramble(seed + i) >> 40U) * 30) >> 24U) - 15;
    return static_cast<float>(draw < 0 ? draw : draw + 1);
  }
  [[nodiscard]] double dot(const Factor& other, std::size_t count) const {
    double sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum += (*this)[i] * other[i];
    return sum;
  }
};

struct OuterProduct {
  Factor by_row;
  Factor by_column;
  std::size_t columns;
  float scale;

  RINGSIDE_HOST_DEVICE float operator[](std::size_t i) const {
    return scale * by_row[i / columns] * by_column[i % columns];
  }
};

/// One layer's data in one round. Only the input's column factor differs between ranks.
struct LayerPattern {
  OuterProduct input;
  OuterProduct output_gradient;
  OuterProduct weights;

  LayerPattern(std::uint64_t round_seed, const LayerArrays& layer, int rank) {
    const std::uint64_t seed = scramble(round_seed + layer.first);
    const auto factor = [&](int which) { return Factor{scramble(seed + which)}; };
    // This keeps the weights' gradient below 2 or so, where check_float's tolerance fits.
    const std::uint64_t shrink =
        std::bit_ceil(static_cast<std::uint64_t>(160 * std::sqrt(layer.tokens)));
    input = {factor(0), {factor(1).seed + rank * rank_stride}, layer.shape.inputs, 0x1p-8F};
    output_gradient = {factor(2), factor(3), layer.shape.outputs,
                       1.0F / static_cast<float>(shrink)};
    weights = {factor(4), factor(5), layer.shape.inputs, 0x1p-8F};
  }

  static constexpr std::uint64_t rank_stride = std::uint64_t{1} << 32U;
};

RINGSIDE_HOST_DEVICE inline ParameterState moments_before(std::uint64_t seed, std::size_t i,
                                                          float master) {
  const float second = 0.5F + signed_unit(seed + 1, i) / 4;
  return {master, signed_unit(seed, i), second};
}

/// What the step should have done to each parameter on this rank.
struct StepRole {
  Buckets buckets;
  int rank;
  bool is_sharded;
  bool computes;
  bool communicates;

  [[nodiscard]] RINGSIDE_HOST_DEVICE bool owns(std::size_t i) const {
    return !is_sharded || buckets.owner(i) == rank;
  }
};

template <typename Arrays>
class StepArraysOn : public StepArrays {
 public:
  StepArraysOn(const Job& job, const DdpSpec& spec, CollectiveEngine* engine)
      : arrays_(job.stream()),
        role_{Buckets(spec.model.parameters(), spec.bucket_bytes, job.ranks()), job.rank(),
              spec.is_sharded, spec.computes, spec.communicates} {
    const std::size_t count = role_.buckets.elements;
    std::byte* const shared = engine != nullptr
                                  ? engine->memory(0)
                                  : allocate<std::byte>(count * shared_bytes_per_parameter);
    all_ = {count,
            reinterpret_cast<float*>(shared),
            allocate<float>(count),
            allocate<float>(count),
            allocate<float>(count),
            reinterpret_cast<Bf16*>(shared + count * sizeof(float))};
    const std::size_t tokens = spec.model.tokens;
    std::size_t first = 0;
    std::size_t widest = 0;
    for (const Linear& shape : spec.model.layers) {
      layers_.push_back({shape, tokens, first, allocate<Bf16>(tokens * shape.inputs),
                         allocate<Bf16>(tokens * shape.outputs),
                         allocate<Bf16>(tokens * shape.inputs), all_.weights + first,
                         all_.gradient + first});
      first += shape.weights();
      widest = std::max(widest, shape.inputs);
    }
    used_ = first;
    input_means_ = allocate<double>(widest);
  }

  [[nodiscard]] const std::vector<LayerArrays>& layers() const override { return layers_; }
  [[nodiscard]] ParameterRange parameters() const override { return all_; }

  void fill(std::uint64_t seed) override {
    seed_ = seed;
    for (const LayerArrays& layer : layers_) {
      const LayerPattern pattern(seed, layer, role_.rank);
      fill_matrix(layer.input, layer.tokens, pattern.input);
      fill_matrix(layer.output_gradient, layer.tokens, pattern.output_gradient);
      fill_matrix(layer.weights, layer.shape.outputs, pattern.weights);
      arrays_.poison(layer.input_gradient, layer.tokens * layer.shape.inputs);
    }
    arrays_.poison(all_.gradient, used_);
    const ParameterRange all = all_;
    const std::size_t used = used_;
    arrays_.for_each(all.count, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      if (i >= used) {
        all.gradient[i] = 0;
        all.weights[i] = Bf16(0);
      }
      const ParameterState state = moments_before(seed, i, all.weights[i]);
      all.master[i] = static_cast<float>(state.master);
      all.first[i] = static_cast<float>(state.first);
      all.second[i] = static_cast<float>(state.second);
    });
  }

  void fill_matrix(Bf16* matrix, std::size_t rows, const OuterProduct& pattern) {
    arrays_.for_each(rows * pattern.columns,
                     [=] RINGSIDE_HOST_DEVICE(std::size_t i) { matrix[i] = Bf16(pattern[i]); });
  }

  void forget_peers_weights() override {
    Bf16* const weights = all_.weights;
    const StepRole role = role_;
    arrays_.for_each(all_.count, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      if (!role.owns(i)) weights[i].bits = 0xffff;
    });
  }

  Verification check() override {
    Verification result;
    for (const LayerArrays& layer : layers_) {
      Verification of_layer = check_parameters(layer);
      of_layer.first.offset += layer.first;
      result.merge(of_layer);
      result.merge(check_input_gradient(layer));
    }
    return result;
  }

  Verification check_input_gradient(const LayerArrays& layer) {
    const LayerPattern pattern(seed_, layer, role_.rank);
    const OuterProduct unit{pattern.output_gradient.by_row, pattern.weights.by_column,
                            layer.shape.inputs,
                            pattern.output_gradient.scale * pattern.weights.scale};
    const double sum =
        pattern.output_gradient.by_column.dot(pattern.weights.by_row, layer.shape.outputs);
    // A library may round partial sums to Bf16, and they are of the size of a typical sum.
    const double slack =
        bf16_rounding * (std::fabs(sum) + 4 * Factor::mean_square * std::sqrt(layer.shape.outputs));
    const Bf16* const gradient = layer.input_gradient;
    return arrays_.check(layer.tokens * unit.columns, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      const double factor = unit[i];
      return ElementCheck{gradient[i], factor * sum, std::fabs(factor) * slack};
    });
  }

  Verification check_parameters(const LayerArrays& layer) {
    average_input_factors(layer);
    const LayerPattern pattern(seed_, layer, role_.rank);
    const double token_sum =
        pattern.input.by_row.dot(pattern.output_gradient.by_row, layer.tokens) *
        pattern.input.scale * pattern.output_gradient.scale;
    const double* const input_means = input_means_;
    const AdamWReference adamw(ddp_adamw, ddp_step_number);
    const ParameterRange all = all_;
    const StepRole role = role_;
    const std::uint64_t seed = seed_;
    return arrays_.check(layer.shape.weights(), [=] RINGSIDE_HOST_DEVICE(std::size_t in_layer) {
      const std::size_t i = layer.first + in_layer;
      const std::size_t inputs = layer.shape.inputs;
      const double gradient = token_sum * pattern.output_gradient.by_column[in_layer / inputs] *
                              input_means[in_layer % inputs];
      const ParameterState before = moments_before(seed, i, pattern.weights[in_layer]);
      const ParameterState after = role.computes ? adamw(before, gradient) : before;
      const bool owns = role.owns(i);
      const ParameterState& own = owns ? after : before;
      const double weight = owns || role.communicates ? after.master : before.master;
      // Reduce-scatter leaves other ranks' shards of the gradient undefined.
      return (owns ? check_float(all.gradient[i], gradient) : ElementCheck{})
          .then(check_float(all.master[i], own.master))
          .then(check_float(all.first[i], own.first))
          .then(check_float(all.second[i], own.second))
          .then({all.weights[i], weight, bf16_rounding * std::fabs(weight) + 2e-6});
    });
  }

  /// The input's column factor, averaged over the ranks whose gradients this one has.
  void average_input_factors(const LayerArrays& layer) {
    const int ranks = role_.communicates ? role_.buckets.ranks : 1;
    const Factor first =
        LayerPattern(seed_, layer, role_.communicates ? 0 : role_.rank).input.by_column;
    double* const means = input_means_;
    arrays_.for_each(layer.shape.inputs, [=] RINGSIDE_HOST_DEVICE(std::size_t column) {
      double sum = 0;
      for (int rank = 0; rank < ranks; ++rank) {
        sum += first[rank * LayerPattern::rank_stride + column];
      }
      means[column] = sum / ranks;
    });
  }

  double fingerprint() override {
    const ParameterRange all = all_;
    const bool has_all_masters = !role_.is_sharded;
    // Terms of 16 bits add up exactly, in any order.
    return arrays_.sum(all.count, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      std::uint32_t master_bits = 0;
      if (has_all_masters) std::memcpy(&master_bits, all.master + i, sizeof master_bits);
      const std::uint64_t bits = std::uint64_t{master_bits} << 16U | all.weights[i].bits;
      return static_cast<double>(scramble(scramble(i) + bits) >> 48U);
    });
  }

 private:
  template <typename T>
  T* allocate(std::size_t count) {
    return reinterpret_cast<T*>(buffers_.emplace_back(count * sizeof(T)).data());
  }

  Arrays arrays_;
  StepRole role_;
  std::deque<typename Arrays::template Buffer<std::byte>> buffers_;
  ParameterRange all_;
  std::size_t used_ = 0;  ///< Parameters, without the padding.
  std::vector<LayerArrays> layers_;
  double* input_means_ = nullptr;
  std::uint64_t seed_ = 0;
};

}  // namespace ringside::overlap
