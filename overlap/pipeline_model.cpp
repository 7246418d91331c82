#include "overlap/pipeline_model.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

namespace ringside::overlap {
namespace {

struct StageProgress {
  int done = 0;     ///< Chunks.
  double left = 1;  ///< The share of the next chunk that remains.
  bool is_busy = false;
  double chunk_us = 0;
};

}  // namespace

double pipeline_bound_us(const StageTimes& whole, int buffers) {
  if (buffers == 1) return whole.in_us + whole.compute_us + whole.out_us;
  return std::max(whole.compute_us, std::min(whole.both_us, whole.in_us + whole.out_us));
}

double predict_pipeline_us(const StageTimes& chunk, int chunks, int buffers) {
  std::array<StageProgress, 3> stages;
  auto& [in, compute, out] = stages;
  double now_us = 0;
  while (out.done < chunks) {
    in.is_busy = in.done < std::min(chunks, out.done + buffers);
    compute.is_busy = compute.done < in.done;
    out.is_busy = out.done < compute.done;
    const double shared_us = in.is_busy && out.is_busy ? chunk.both_us : 0;
    in.chunk_us = std::max(chunk.in_us, shared_us);
    compute.chunk_us = chunk.compute_us;
    out.chunk_us = std::max(chunk.out_us, shared_us);

    double step_us = std::numeric_limits<double>::infinity();
    for (const StageProgress& stage : stages) {
      if (stage.is_busy) step_us = std::min(step_us, stage.left * stage.chunk_us);
    }
    now_us += step_us;
    for (StageProgress& stage : stages) {
      if (!stage.is_busy) continue;
      if (stage.left * stage.chunk_us > step_us) {
        stage.left -= step_us / stage.chunk_us;
      } else {
        stage = {.done = stage.done + 1};
      }
    }
  }
  return now_us;
}

double hidden_copy_share(const StageTimes& whole, double time_us) {
  return std::clamp(1 - (time_us - whole.compute_us) / (whole.in_us + whole.out_us), 0.0, 1.0);
}

int recommend_chunks(const StageTimes& whole, const StageTimes& fixed, int buffers) {
  std::vector<double> times_us;
  for (int chunks = 1; chunks <= most_chunks; chunks *= 2) {
    const StageTimes share = whole.scaled(1.0 / chunks);
    times_us.push_back(
        predict_pipeline_us({share.in_us + fixed.in_us, share.compute_us + fixed.compute_us,
                             share.out_us + fixed.out_us, share.both_us + fixed.both_us},
                            chunks, buffers));
  }
  const double enough_us = 1.01 * *std::ranges::min_element(times_us);
  const auto first = std::ranges::find_if(times_us, [&](double us) { return us <= enough_us; });
  return 1 << (first - times_us.begin());
}

}  // namespace ringside::overlap
