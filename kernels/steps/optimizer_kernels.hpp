#pragma once

#include <cmath>
#include <type_traits>

#include "harness/optimizer.hpp"
#include "kernels/steps/kernel_list.hpp"

namespace ringside::steps {

template <typename Gradient>
struct ParameterLists {
  TensorSizes sizes;
  TensorList<Gradient> gradient;
  TensorList<float> master;
  TensorList<float> first;  ///< SGD's momentum too.
  TensorList<float> second;
  TensorList<Bf16> weights;   ///< Only in mixed precision.
  TensorList<float> scratch;  ///< Only for the unfused forms.
};

/// What is the same for every parameter in one AdamW step.
struct AdamWStep {
  float decay_factor;
  float first_gain;
  float second_gain;
  float step_size;
  float second_scale;
  float epsilon;
  float gradient_scale = 1;
  bool is_skipped = false;

  RINGSIDE_HOST_DEVICE static AdamWStep numbered(int step, const AdamWSettings& settings) {
    const double count = step;
    return {static_cast<float>(1 - settings.learning_rate * settings.weight_decay),
            static_cast<float>(1 - settings.beta1),
            static_cast<float>(1 - settings.beta2),
            static_cast<float>(settings.learning_rate / (1 - std::pow(settings.beta1, count))),
            static_cast<float>(1 / std::sqrt(1 - std::pow(settings.beta2, count))),
            static_cast<float>(settings.epsilon)};
  }
};

/// The base of AdamW's formulas. After clipping, the step is read from where the norm's kernel
/// left it, so that the host never waits to learn whether the gradient overflowed.
struct AdamWFormula {
  AdamWStep step;
  const AdamWStep* decided = nullptr;

  RINGSIDE_HOST_DEVICE bool begin() {
    if (decided != nullptr) step = *decided;
    return !step.is_skipped;
  }
};

struct Decay : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float& master) const { master *= step.decay_factor; }
};

struct FirstMoment : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& first) const {
    first += step.first_gain * (gradient - first);
  }
};

struct SecondMoment : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& second) const {
    second += step.second_gain * (gradient * gradient - second);
  }
};

struct Denominator : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float second, float& denominator) const {
    denominator = std::sqrt(second) * step.second_scale + step.epsilon;
  }
};

struct Descend : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float first, float denominator, float& master) const {
    master -= step.step_size * (first / denominator);
  }
};

struct Round : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float master, float& weight) const { weight = master; }
};

struct Clip : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float& gradient) const { gradient *= step.gradient_scale; }
};

struct FusedAdamW : AdamWFormula {
  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& master, float& first,
                                       float& second) const {
    float denominator = 0;
    Clip{{step}}(gradient);
    Decay{{step}}(master);
    FirstMoment{{step}}(gradient, first);
    SecondMoment{{step}}(gradient, second);
    Denominator{{step}}(second, denominator);
    Descend{{step}}(first, denominator, master);
  }
  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& master, float& first, float& second,
                                       float& weight) const {
    (*this)(gradient, master, first, second);
    weight = master;
  }
};

/// 28 bytes for each parameter, in either precision.
template <typename Loops, typename Gradient>
void add_fused_adamw(KernelList<Loops>& kernels, const ParameterLists<Gradient>& lists,
                     const AdamWFormula& adamw) {
  const auto add = [&](const auto&... weights) {
    kernels.map("adamw", lists.sizes, FusedAdamW{adamw}, reading(lists.gradient),
                updating(lists.master), updating(lists.first), updating(lists.second), weights...);
  };
  if (lists.weights.first != nullptr) {
    add(writing(lists.weights));
  } else if constexpr (std::is_same_v<Gradient, float>) {
    add();
  }
}

/// One kernel for each line of the definition: 56 bytes, or 58 in mixed precision. `gradient` may
/// be the scratch, which is not needed until the moments have it.
template <typename Loops, typename Gradient, typename Source>
void add_unfused_adamw(KernelList<Loops>& kernels, const ParameterLists<Gradient>& lists,
                       TensorList<Source> gradient, const AdamWFormula& adamw) {
  const TensorSizes& sizes = lists.sizes;
  kernels.map("decay", sizes, Decay{adamw}, updating(lists.master));
  kernels.map("first_moment", sizes, FirstMoment{adamw}, reading(gradient), updating(lists.first));
  kernels.map("second_moment", sizes, SecondMoment{adamw}, reading(gradient),
              updating(lists.second));
  kernels.map("denominator", sizes, Denominator{adamw}, reading(lists.second),
              writing(lists.scratch));
  kernels.map("descend", sizes, Descend{adamw}, reading(lists.first), reading(lists.scratch),
              updating(lists.master));
  if (lists.weights.first == nullptr) return;
  kernels.map("round", sizes, Round{adamw}, reading(lists.master), writing(lists.weights));
}

/// Optimizer's step, on `Loops`.
template <typename Loops>
void run_fused_adamw(Loops loops, const AdamWSettings& settings, int step,
                     const ParameterRange& range) {
  const ParameterLists<float> lists{TensorSizes::single(range.count),
                                    {range.gradient},
                                    {range.master},
                                    {range.first},
                                    {range.second},
                                    {range.weights}};
  KernelList kernels(loops);
  add_fused_adamw(kernels, lists, {AdamWStep::numbered(step, settings)});
  kernels.take().front().run();
}

struct SgdSettings {
  float learning_rate = 0.1F;
  float momentum = 0.9F;
  float weight_decay = 0.01F;
};

/// result = factor * scaled + added.
struct ScaleAndAdd : Formula {
  float factor;

  RINGSIDE_HOST_DEVICE void operator()(float scaled, float added, float& result) const {
    result = factor * scaled + added;
  }
};

/// total = own_factor * total + factor * term.
struct Blend : Formula {
  float own_factor;
  float factor;

  RINGSIDE_HOST_DEVICE void operator()(float term, float& total) const {
    total = own_factor * total + factor * term;
  }
};

struct FusedSgd : Formula {
  SgdSettings settings;

  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& master, float& velocity) const {
    velocity = settings.momentum * velocity + (settings.weight_decay * master + gradient);
    master -= settings.learning_rate * velocity;
  }
};

/// SGD with momentum and weight decay: 20 bytes for each parameter fused, and 36 unfused.
template <typename Loops>
void add_sgd(KernelList<Loops>& kernels, const ParameterLists<float>& lists,
             const SgdSettings& settings, bool fused) {
  const TensorSizes& sizes = lists.sizes;
  if (fused) {
    kernels.map("sgd", sizes, FusedSgd{{}, settings}, reading(lists.gradient),
                updating(lists.master), updating(lists.first));
    return;
  }
  kernels.map("decay", sizes, ScaleAndAdd{{}, settings.weight_decay}, reading(lists.master),
              reading(lists.gradient), writing(lists.scratch));
  kernels.map("momentum", sizes, Blend{{}, settings.momentum, 1}, reading(lists.scratch),
              updating(lists.first));
  kernels.map("descend", sizes, Blend{{}, 1, -settings.learning_rate}, reading(lists.first),
              updating(lists.master));
}

}  // namespace ringside::steps
