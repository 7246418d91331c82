#pragma once

#include <cmath>

#include "kernels/steps/optimizer_kernels.hpp"

namespace ringside::steps {

struct ClipSettings {
  double max_norm = 1;
  float loss_scale = 1;  ///< What the gradients were multiplied by, to keep them from underflow.
};

/// PyTorch's rule: what every gradient is multiplied by.
RINGSIDE_HOST_DEVICE inline double clip_factor(double norm, double max_norm) {
  return std::fmin(1.0, max_norm / (norm + 1e-6));
}

/// Lives beside the parameters, and is written by the kernels.
struct ClipState {
  int steps_taken = 0;  ///< A skipped step does not count.
  bool saw_overflow = false;
  double norm = 0;
  AdamWStep step{};
};

struct Unscale : Formula {
  float factor;

  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& unscaled) const {
    unscaled = gradient * factor;
  }
};

struct Square : Formula {
  float factor;

  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& square) const {
    square = (gradient * factor) * (gradient * factor);
  }
};

struct CountOverflow : Formula {
  RINGSIDE_HOST_DEVICE void operator()(float gradient, float& count) const {
    count = std::isfinite(gradient) ? 0 : 1;
  }
};

struct NoteOverflow {
  ClipState* state;

  RINGSIDE_HOST_DEVICE void operator()(double count) const { state->saw_overflow = count > 0; }
};

/// Turns the sum of squares into the step that follows.
struct DecideStep {
  ClipState* state;
  AdamWSettings settings;
  double max_norm;
  float pending_scale;  ///< What the update must still apply of the unscaling.

  RINGSIDE_HOST_DEVICE void operator()(double squares) const {
    state->norm = std::sqrt(squares);
    if (state->saw_overflow || !std::isfinite(squares)) {
      state->step.is_skipped = true;
      return;
    }
    state->step = AdamWStep::numbered(++state->steps_taken, settings);
    state->step.gradient_scale =
        static_cast<float>(pending_scale * clip_factor(state->norm, max_norm));
  }
};

/// Unscales, checks for overflow, clips by the global norm, and takes an AdamW step. Fused, that is
/// two launches: NaN or infinity anywhere shows in the norm, and both scalings join the update.
template <typename Loops, typename Gradient>
void add_clip_adamw(KernelList<Loops>& kernels, const ParameterLists<Gradient>& lists,
                    const AdamWSettings& settings, const ClipSettings& clip, ClipState* state,
                    bool fused) {
  const TensorSizes& sizes = lists.sizes;
  const float unscale = 1 / clip.loss_scale;
  const AdamWFormula adamw{.decided = &state->step};
  if (fused) {
    kernels.reduce("norm", sizes, Square{{}, unscale},
                   DecideStep{state, settings, clip.max_norm, unscale}, reading(lists.gradient));
    add_fused_adamw(kernels, lists, adamw);
    return;
  }
  kernels.map("unscale", sizes, Unscale{{}, unscale}, reading(lists.gradient),
              writing(lists.scratch));
  kernels.reduce("overflow", sizes, CountOverflow{}, NoteOverflow{state}, reading(lists.scratch));
  kernels.reduce("norm", sizes, Square{{}, 1}, DecideStep{state, settings, clip.max_norm, 1},
                 reading(lists.scratch));
  kernels.map("clip", sizes, Clip{adamw}, updating(lists.scratch));
  add_unfused_adamw(kernels, lists, lists.scratch, adamw);
}

}  // namespace ringside::steps
