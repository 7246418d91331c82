#pragma once

#include <cmath>
#include <type_traits>
#include <vector>

#include "core/arithmetic.hpp"
#include "kernels/steps/clip_kernels.hpp"
#include "kernels/steps/step_data.hpp"

namespace ringside::steps {

struct TensorPlace {
  std::size_t offset = 0;
  std::size_t count = 0;
};

/// Starts tensors 512 bytes apart or more, as PyTorch's allocator does, with a gap after each in
/// which a stray write would show.
inline std::vector<TensorPlace> place_tensors(const std::vector<std::size_t>& counts,
                                              std::size_t skew) {
  std::vector<TensorPlace> places;
  std::size_t end = 0;
  for (const std::size_t count : counts) {
    places.push_back({round_up(end, 256) + skew * (places.size() + 1), count});
    end = places.back().offset + count + 1;
  }
  return places;
}

/// The state that a parameter has before the step.
RINGSIDE_HOST_DEVICE inline ParameterState state_before(std::uint64_t seed, std::size_t i) {
  // The kernels start from floats, so the reference must too.
  const float second = 0.5F + signed_unit(seed + 2, i) / 4;
  return {signed_unit(seed, i), signed_unit(seed + 1, i), second};
}

/// adamw, sgd or clip_adamw. Each kind of array is one allocation, but the kernels are given a
/// pointer for each tensor, as they would be in a framework.
template <typename Loops, typename Gradient>
class OptimizerData : public StepData {
 public:
  static constexpr bool mixed = std::is_same_v<Gradient, Bf16>;

  OptimizerData(StreamHandle stream, const StepSpec& spec, float loss_scale)
      : spec_(spec),
        loops_(stream),
        arrays_(stream),
        places_(place_tensors(spec.tensors, spec.skew)),
        span_(places_.back().offset + places_.back().count + 1) {
    std::vector<TensorExtent> extents;
    TensorSizes& sizes = lists_.sizes;
    for (const std::size_t count : spec.tensors) {
      extents.push_back({count, sizes.tiles});
      sizes.elements += count;
      sizes.tiles += divide_up(count, tile_elements);
    }
    sizes.tensors = static_cast<int>(extents.size());
    sizes.table = keep(extents_, extents);
    keep(place_table_, places_);

    lists_.gradient = allocate(gradient_);
    lists_.master = allocate(master_);
    lists_.first = allocate(first_);
    if (spec.step != Step::sgd) lists_.second = allocate(second_);
    if (mixed) lists_.weights = allocate(weights_);
    if (!spec.fused) lists_.scratch = allocate(scratch_);
    // Random gradients have about twice this norm, so clipping has an effect that can be checked.
    clip_ = {0.25 * std::sqrt(static_cast<double>(sizes.elements)), loss_scale};
  }

  std::vector<StepKernel> kernels() override {
    KernelList kernels(loops_);
    const AdamWFormula adamw{AdamWStep::numbered(step_number, {})};
    if (clips()) {
      add_clip_adamw(kernels, lists_, {}, clip_, state_.data(), spec_.fused);
    } else if (spec_.step == Step::sgd) {
      if constexpr (!mixed) add_sgd(kernels, lists_, {}, spec_.fused);
    } else if (spec_.fused) {
      add_fused_adamw(kernels, lists_, adamw);
    } else {
      add_unfused_adamw(kernels, lists_, lists_.gradient, adamw);
    }
    return kernels.take();
  }

  void fill(std::uint64_t seed) override {
    seed_ = seed;
    const View view = this->view();
    const float loss_scale = clip_.loss_scale;
    arrays_.for_each(span_, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      const ParameterState state = state_before(seed, i);
      view.gradient[i] = static_cast<Gradient>(loss_scale * signed_unit(seed + 3, i));
      view.master[i] = static_cast<float>(state.master);
      view.first[i] = static_cast<float>(state.first);
      if (view.second != nullptr) view.second[i] = static_cast<float>(state.second);
    });
    arrays_.poison(scratch_.elements.data(), scratch_.elements.size());
    restore_weights();
    arrays_.put(state_.data(), {ClipState{.steps_taken = step_number - 1}});
    if (spec_.last_gradient) {
      arrays_.put(view.gradient + span_ - 2, {static_cast<Gradient>(*spec_.last_gradient)});
    }
  }

  /// Gives the weights the values that they had before the step.
  void restore_weights() {
    Bf16* const weights = weights_.elements.data();
    const std::uint64_t seed = seed_;
    arrays_.for_each(weights_.elements.size(), [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      weights[i] = Bf16(signed_unit(seed, i));
    });
  }

  Verification check() override {
    if (!clips()) return check_parameters(1, false);
    const double norm = reference_norm();
    const bool skips = !std::isfinite(norm);
    Verification result =
        check_parameters(clip_factor(norm, clip_.max_norm) / clip_.loss_scale, skips);
    const ClipState state = arrays_.get(state_.data(), 1).front();
    const ElementCheck found =
        ElementCheck{1.0 * state.steps_taken, skips ? step_number - 1.0 : step_number}.then(
            skips ? ElementCheck{} : ElementCheck{state.norm, norm, 1e-6 * norm});
    if (!found.holds()) result.add({span_, found.expected, found.actual});
    return result;
  }

  double reference_norm() {
    const View view = this->view();
    const double squares = arrays_.sum(span_, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      const double gradient = view.covers(i) ? static_cast<float>(view.gradient[i]) : 0;
      return gradient * gradient;
    });
    return std::sqrt(squares) / clip_.loss_scale;
  }

  Verification check_parameters(double gradient_scale, bool skips) {
    const View view = this->view();
    const std::uint64_t seed = seed_;
    const AdamWReference adamw({}, step_number);
    const SgdSettings sgd;
    return arrays_.check(span_, [=] RINGSIDE_HOST_DEVICE(std::size_t i) {
      ParameterState state = state_before(seed, i);
      const double gradient = gradient_scale * static_cast<float>(view.gradient[i]);
      const bool changes = !skips && view.covers(i);
      if (changes && view.second != nullptr) {
        state = adamw(state, gradient);
      } else if (changes) {
        state.first = sgd.momentum * state.first + gradient + sgd.weight_decay * state.master;
        state.master -= sgd.learning_rate * state.first;
      }
      ElementCheck found =
          check_float(view.master[i], state.master).then(check_float(view.first[i], state.first));
      if (view.second != nullptr) found = found.then(check_float(view.second[i], state.second));
      if (view.weights != nullptr) found = found.then({view.weights[i], Bf16(view.master[i])});
      return found;
    });
  }

  [[nodiscard]] double input_bytes() const override {
    const int states = spec_.step == Step::sgd ? 2 : 3;
    return static_cast<double>(lists_.sizes.elements * (sizeof(Gradient) + states * sizeof(float)));
  }

  void describe(Measurement& measurement) override {
    if (!clips()) return;
    const ClipState state = arrays_.get(state_.data(), 1).front();
    if (state.step.is_skipped) measurement.notes["update"] = "skipped: the gradient overflowed";
  }

  [[nodiscard]] Bf16* weights(int tensor) {
    return weights_.elements.data() + places_[tensor].offset;
  }
  [[nodiscard]] Gradient* gradient(int tensor) {
    return gradient_.elements.data() + places_[tensor].offset;
  }

  /// The whole allocations, for filling and checking. Arrays that the step lacks are null.
  struct View {
    Gradient* gradient;
    float* master;
    float* first;
    float* second;
    Bf16* weights;
    const TensorPlace* places;
    int tensors;

    [[nodiscard]] RINGSIDE_HOST_DEVICE bool covers(std::size_t i) const {
      const TensorPlace place =
          places[last_that(tensors, [&](int tensor) { return places[tensor].offset <= i; })];
      return i >= place.offset && i < place.offset + place.count;
    }
  };

 private:
  using Arrays = typename Loops::Arrays;
  template <typename T>
  using Buffer = typename Arrays::template Buffer<T>;

  template <typename T>
  struct Tensors {
    Buffer<T> elements;
    Buffer<T*> starts;
  };

  /// Early enough that both bias corrections matter.
  static constexpr int step_number = 10;

  [[nodiscard]] bool clips() const { return spec_.step != Step::adamw && spec_.step != Step::sgd; }

  View view() {
    return {gradient_.elements.data(), master_.elements.data(),  first_.elements.data(),
            second_.elements.data(),   weights_.elements.data(), place_table_.data(),
            lists_.sizes.tensors};
  }

  template <typename T>
  T* keep(Buffer<T>& buffer, const std::vector<T>& values) {
    buffer = Buffer<T>(values.size());
    arrays_.put(buffer.data(), values);
    return buffer.data();
  }

  template <typename T>
  TensorList<T> allocate(Tensors<T>& tensors) {
    tensors.elements = Buffer<T>(span_);
    std::vector<T*> starts;
    starts.reserve(places_.size());
    for (const TensorPlace& place : places_) {
      starts.push_back(tensors.elements.data() + place.offset);
    }
    return {starts.front(), keep(tensors.starts, starts)};
  }

  StepSpec spec_;
  Loops loops_;
  Arrays arrays_;
  std::vector<TensorPlace> places_;
  std::size_t span_;
  Buffer<TensorExtent> extents_;
  Buffer<TensorPlace> place_table_;
  Tensors<Gradient> gradient_;
  Tensors<float> master_;
  Tensors<float> first_;
  Tensors<float> second_;
  Tensors<Bf16> weights_;
  Tensors<float> scratch_;
  Buffer<ClipState> state_ = Buffer<ClipState>(1);
  ParameterLists<Gradient> lists_;
  ClipSettings clip_;
  std::uint64_t seed_ = 0;
};

}  // namespace ringside::steps
