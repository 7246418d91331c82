#include <algorithm>
#include <array>
#include <cstdlib>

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

/// Chunks take the streams in turn. A stream's order protects its one buffer, and events make each
/// stage take the chunks in order, so that an early chunk never shares the bus with a late one.
class Pipeline : public Workload {
 public:
  Pipeline(Job& job, const PipelineSpec& spec, int rounds)
      : job_(&job),
        spec_(spec),
        rounds_(rounds),
        setup_(job, 2 * spec.bytes, spec.streams * buffer_words(spec) * sizeof(Word)),
        input_(Words::on_host(spec.memory, spec.bytes / sizeof(Word), job.stream())),
        output_(Words::on_host(spec.memory, spec.bytes / sizeof(Word), job.stream())),
        slots_(std::min(spec.streams, spec.chunks)),
        replay_([this] { enqueue(); }) {
    for (Slot& slot : slots_) slot.buffer = DeviceBuffer<Word>(buffer_words(spec));
    if (spec.as_graph) replay_ = job.processor().capture(replay_);
  }

  void prepare(std::uint64_t round) override {
    seed_ = scramble(round) + job_->rank();
    input_.fill(seed_);
    output_.poison(seed_, rounds_);
  }
  void run() override { replay_(); }
  Verification verify() override { return output_.check(seed_, rounds_); }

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
    std::array<Event, 3> done;
  };

  void enqueue() {
    fork_.record(job_->stream());
    for (const Slot& slot : slots_) fork_.hold(slot.stream.get());
    // A pageable copy out blocks until it is done, so it is asked for as late as the buffers allow.
    const int lag = static_cast<int>(slots_.size()) - 1;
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

  void enqueue(Stage stage, int chunk) {
    const Slot& slot = slots_[chunk % slots_.size()];
    const int variant = slots_.size() == 1 ? 0 : variant_;
    cudaStream_t stream =
        variant == 2 ? slots_[stage % slots_.size()].stream.get() : slot.stream.get();
    const std::size_t first = first_word(chunk);
    const std::size_t count = first_word(chunk + 1) - first;
    Word* const buffer = slot.buffer.data();
    if (variant == 1 && chunk > 0) slots_[(chunk - 1) % slots_.size()].done[stage].hold(stream);
    if (variant == 2 && (stage != copy_in || chunk >= (int)slots_.size()))
      slot.done[(stage + 2) % 3].hold(stream);
    trace_.add(stage_names[stage], chunk, stream, [&] {
      if (stage == copy_in) copy_bytes(buffer, input_.data() + first, count * sizeof(Word), stream);
      if (stage == compute) churn_words(buffer, count, rounds_, stream);
      if (stage == copy_out) {
        copy_bytes(output_.data() + first, buffer, count * sizeof(Word), stream);
      }
    });
    if (variant != 0) slot.done[stage].record(stream);
  }

  [[nodiscard]] std::size_t first_word(int chunk) const {
    return std::min<std::size_t>(pages_of(spec_) * chunk / spec_.chunks * page_words,
                                 spec_.bytes / sizeof(Word));
  }

  int variant_ = std::getenv("TRY") ? std::atoi(std::getenv("TRY")) : 1;
  Job* job_;
  PipelineSpec spec_;
  int rounds_;
  BusSetup setup_;
  Words input_;
  Words output_;
  std::vector<Slot> slots_;
  Event fork_;
  StageTrace trace_;
  Replay replay_;
  std::uint64_t seed_ = 0;
};

class ComputeAlone : public Workload {
 public:
  ComputeAlone(Job& job, std::uint64_t bytes, int rounds)
      : job_(&job), rounds_(rounds), words_(Words::on_device(bytes / sizeof(Word), job.stream())) {}

  void prepare(std::uint64_t round) override {
    seed_ = scramble(round) + job_->rank();
    words_.fill(seed_);
  }
  void run() override {
    churn_words(words_.data(), words_.bytes() / sizeof(Word), rounds_, job_->stream());
  }
  Verification verify() override { return words_.check(seed_, rounds_); }
  [[nodiscard]] Cost cost() const override { return {.launches = 1}; }

 private:
  Job* job_;
  int rounds_;
  Words words_;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_pipeline(Job& job, const PipelineSpec& spec, int rounds) {
  return std::make_unique<Pipeline>(job, spec, rounds);
}

std::unique_ptr<Workload> make_pipeline_compute(Job& job, std::uint64_t bytes, int rounds) {
  return std::make_unique<ComputeAlone>(job, bytes, rounds);
}

}  // namespace ringside::overlap
