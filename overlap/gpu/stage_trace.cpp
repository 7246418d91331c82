#include "overlap/gpu/stage_trace.hpp"

#include <nvtx3/nvToolsExt.h>

namespace ringside::overlap {

void StageTrace::begin(cudaStream_t stream) {
  used_ = 0;
  origin_.emplace(Event::Use::timing).record(stream);
}

void StageTrace::add(const char* stage, int chunk, cudaStream_t stream,
                     const std::function<void()>& enqueue) {
  nvtxRangePushA(stage);
  if (origin_) {
    Entry& entry = used_ < entries_.size() ? entries_[used_] : entries_.emplace_back();
    ++used_;
    entry.stage = stage;
    entry.chunk = chunk;
    entry.start.record(stream);
    enqueue();
    entry.stop.record(stream);
  } else {
    enqueue();
  }
  nvtxRangePop();
}

std::vector<StageSpan> StageTrace::end() {
  std::vector<StageSpan> spans;
  spans.reserve(used_);
  for (std::size_t i = 0; i < used_; ++i) {
    const Entry& entry = entries_[i];
    spans.push_back(
        {entry.stage, entry.chunk, entry.start.us_since(*origin_), entry.stop.us_since(*origin_)});
  }
  origin_.reset();
  return spans;
}

}  // namespace ringside::overlap
