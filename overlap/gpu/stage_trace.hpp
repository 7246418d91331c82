#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/measurement.hpp"
#include "cuda/gpu/stream.hpp"

namespace ringside::overlap {

/// Names each stage for Nsight, and on request keeps when the GPU began and ended it. Timed events
/// delay the work a little, so a timeline comes from an iteration of its own.
class StageTrace {
 public:
  /// Keeps the stages that follow, counting time from this point of `stream`.
  void begin(cudaStream_t stream);
  /// Calls `enqueue`, which queues one stage on `stream`.
  void add(const char* stage, int chunk, cudaStream_t stream, const std::function<void()>& enqueue);
  /// The stages since `begin`, which must all have ended.
  std::vector<StageSpan> end();

 private:
  struct Entry {
    const char* stage;
    int chunk;
    Event start{Event::Use::timing};
    Event stop{Event::Use::timing};
  };

  std::optional<Event> origin_;
  std::vector<Entry> entries_;  ///< Their events are used again by later traces.
  std::size_t used_ = 0;
};

}  // namespace ringside::overlap
