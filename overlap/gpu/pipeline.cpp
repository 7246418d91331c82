#include <algorithm>
#include <array>
#include <string>

#include "core/arithmetic.hpp"
#include "overlap/gpu/bus_setup.hpp"
#include "overlap/gpu/stage_trace.hpp"
#include "overlap/gpu/words.hpp"

namespace ringside::overlap {
namespace {

/// Chunks start on page boundaries.
constexpr std::size_t page_words = 1024;

enum Stage { copy_in, compute, copy_out };
constexpr std::array stage_names{"copy_in", "compute", "copy_out"};

std::size_t pages_of(const PipelineSpec& spec) {
  return divide_up<std::size_t>(spec.bytes / sizeof(Word), page_words);
}

std::size_t buffer_words(const PipelineSpec& spec) {
  return divide_up(pages_of(spec), spec.chunks) * page_words;
}

struct HostEnds {
  Words input;
  Words output;
};

/// Pinning a gibibyte takes longer than measuring a pipeline, so a job's pipelines share theirs.
std::shared_ptr<HostEnds> host_ends(Job& job, const PipelineSpec& spec) {
  const auto make = [&] {
    const auto words = [&] {
      return Words::on_host(spec.memory, spec.bytes / sizeof(Word), job.stream());
    };
    return std::make_shared<HostEnds>(HostEnds{words(), words()});
  };
  if (spec.memory == HostMemory::pageable) return make();
  return job.kept<std::shared_ptr<HostEnds>>("pipeline " + std::to_string(spec.bytes), [&] {
    return std::make_shared<std::shared_ptr<HostEnds>>(make());
  });
}

/// Chunks take the buffers in turn. A stage waits for the one before it in its buffer, so a copy in
/// waits for the copy out of the chunk that had the buffer last.
class Pipeline : public Workload {
 public:
  Pipeline(Job& job, const PipelineSpec& spec, int rounds)
      : job_(&job),
        spec_(spec),
        rounds_(rounds),
        setup_(job, (spec.memory == HostMemory::pinned ? 2 : 4) * spec.bytes,
               spec.streams * buffer_words(spec) * sizeof(Word)),
        host_(host_ends(job, spec)),
        slots_(spec.streams),
        replay_([this] { enqueue(); }) {
    for (Slot& slot : slots_) slot.buffer = DeviceBuffer<Word>(buffer_words(spec));
    if (spec.as_graph) replay_ = job.processor().capture(replay_);
  }

  void prepare(std::uint64_t round) override {
    seed_ = scramble(round) + job_->rank();
    host_->input.fill(seed_);
    host_->output.poison(seed_, rounds_);
  }
  void run() override { replay_(); }
  Verification verify() override { return host_->output.check(seed_, rounds_); }

  [[nodiscard]] Cost cost() const override {
    return {.bytes_moved = 2.0 * static_cast<double>(spec_.bytes), .launches = spec_.chunks};
  }
  [[nodiscard]] Clock clock() const override {
    return spec_.memory == HostMemory::pinned ? Clock::stream : Clock::host;
  }

  void describe(Measurement& measurement) override {
    measurement.metrics["compute_rounds"] = rounds_;
    setup_.describe(measurement);
    if (spec_.as_graph) return;
    // The first trace creates the events, which holds the host back.
    for (int pass = 0; pass < 2; ++pass) {
      job_->world().barrier();
      trace_.begin(job_->stream());
      enqueue();
      job_->processor().synchronize();
      measurement.timeline = trace_.end();
    }
  }

 private:
  struct Slot {
    Stream stream;
    DeviceBuffer<Word> buffer;
    Event done;  ///< The last stage that was queued on the buffer.
  };

  void enqueue() {
    fork_.record(job_->stream());
    for (const Slot& slot : slots_) fork_.hold(slot.stream.get());
    // A pageable copy out blocks until it is done, so it is asked for as late as the buffers allow.
    const int lag = spec_.streams - 1;
    for (int chunk = 0; chunk < spec_.chunks + lag; ++chunk) {
      if (chunk < spec_.chunks) {
        enqueue(copy_in, chunk);
        enqueue(compute, chunk);
      }
      if (chunk >= lag) enqueue(copy_out, chunk - lag);
    }
    for (const Slot& slot : slots_) {
      fork_.record(slot.stream.get());
      fork_.hold(job_->stream());
    }
  }

  /// With three streams or more, each direction has its own, where its copies follow each other
  /// with no gap. The rest compute in turn, so that one kernel starts while the last one drains.
  [[nodiscard]] cudaStream_t stream_of(Stage stage, int chunk) const {
    if (spec_.streams < 3) return slots_[chunk % spec_.streams].stream.get();
    if (stage == compute) return slots_[2 + chunk % (spec_.streams - 2)].stream.get();
    return slots_[stage == copy_in ? 0 : 1].stream.get();
  }

  void enqueue(Stage stage, int chunk) {
    const Slot& slot = slots_[chunk % spec_.streams];
    cudaStream_t stream = stream_of(stage, chunk);
    const std::size_t first = first_word(chunk);
    const std::size_t count = first_word(chunk + 1) - first;
    Word* const buffer = slot.buffer.data();
    const bool changes_stream = spec_.streams >= 3;
    if (changes_stream && (stage != copy_in || chunk >= spec_.streams)) slot.done.hold(stream);
    trace_.add(stage_names[stage], chunk, stream, [&] {
      if (stage == copy_in)
        copy_bytes(buffer, host_->input.data() + first, count * sizeof(Word), stream);
      if (stage == compute) churn_words(buffer, count, rounds_, stream);
      if (stage == copy_out) {
        copy_bytes(host_->output.data() + first, buffer, count * sizeof(Word), stream);
      }
    });
    if (changes_stream) slot.done.record(stream);
  }

  [[nodiscard]] std::size_t first_word(int chunk) const {
    return std::min<std::size_t>(pages_of(spec_) * chunk / spec_.chunks * page_words,
                                 spec_.bytes / sizeof(Word));
  }

  Job* job_;
  PipelineSpec spec_;
  int rounds_;
  BusSetup setup_;
  std::shared_ptr<HostEnds> host_;
  std::vector<Slot> slots_;
  Event fork_;
  StageTrace trace_;
  Replay replay_;
  std::uint64_t seed_ = 0;
};

class ComputeAlone : public Workload {
 public:
  ComputeAlone(Job& job, std::uint64_t bytes, int pieces, int rounds)
      : job_(&job),
        pieces_(pieces),
        rounds_(rounds),
        words_(Words::on_device(bytes / sizeof(Word), job.stream())) {}

  void prepare(std::uint64_t round) override {
    seed_ = scramble(round) + job_->rank();
    words_.fill(seed_);
  }
  void run() override {
    const std::size_t count = words_.bytes() / sizeof(Word) / pieces_;
    for (int piece = 0; piece < pieces_; ++piece) {
      churn_words(words_.data() + piece * count, count, rounds_, job_->stream());
    }
  }
  Verification verify() override { return words_.check(seed_, rounds_); }
  [[nodiscard]] Cost cost() const override { return {.launches = pieces_}; }

 private:
  Job* job_;
  int pieces_;
  int rounds_;
  Words words_;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_pipeline(Job& job, const PipelineSpec& spec, int rounds) {
  return std::make_unique<Pipeline>(job, spec, rounds);
}

std::unique_ptr<Workload> make_pipeline_compute(Job& job, std::uint64_t bytes, int pieces,
                                                int rounds) {
  return std::make_unique<ComputeAlone>(job, bytes, pieces, rounds);
}

}  // namespace ringside::overlap
