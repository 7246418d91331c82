#pragma once

#include <cstdint>

namespace ringside::overlap {

/// What each stage of a pipeline takes for some amount of data, when it runs alone.
struct StageTimes {
  double in_us = 0;
  double compute_us = 0;
  double out_us = 0;
  double both_us = 0;  ///< In and out at once, sharing the bus.

  [[nodiscard]] StageTimes scaled(double factor) const {
    return {in_us * factor, compute_us * factor, out_us * factor, both_us * factor};
  }
};

/// The least time for `whole`, however it is cut. One buffer lets nothing overlap.
double pipeline_bound_us(const StageTimes& whole, int buffers);

/// Plays the pipeline through. Each stage takes the chunks in order, and a chunk holds one of the
/// buffers from the start of its copy in to the end of its copy out. While both directions are
/// busy, each copy goes at the pace of `both_us`.
double predict_pipeline_us(const StageTimes& chunk, int chunks, int buffers);

/// The share of the copies' time, in plus out, that `time_us` hides behind other work.
double hidden_copy_share(const StageTimes& whole, double time_us);

/// Among the counts that are powers of two, the fewest chunks whose predicted time is within 1% of
/// the best. Each chunk costs `fixed` beyond its share of `whole`.
int recommend_chunks(const StageTimes& whole, const StageTimes& fixed, int buffers);

inline constexpr int most_chunks = 4096;

}  // namespace ringside::overlap
