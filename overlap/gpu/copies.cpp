#include <future>

#include "core/arithmetic.hpp"
#include "cuda/gpu/stream.hpp"
#include "overlap/gpu/bus_setup.hpp"
#include "overlap/gpu/words.hpp"

namespace ringside::overlap {
namespace {

/// One direction's two ends. It is empty for a direction that the case leaves out.
struct Route {
  Words source;
  Words target;
  int pieces = 0;

  void copy(cudaStream_t stream) const {
    const std::size_t count = source.bytes() / sizeof(Word) / pieces;
    for (int piece = 0; piece < pieces; ++piece) {
      copy_bytes(target.data() + piece * count, source.data() + piece * count, count * sizeof(Word),
                 stream);
    }
  }
};

class Copy : public Workload {
 public:
  Copy(Job& job, const CopySpec& spec)
      : job_(&job), spec_(spec), setup_(job, total_bytes(), total_bytes()) {
    if (!is_chosen()) return;
    const std::size_t count = spec.bytes / sizeof(Word);
    const auto on_host = [&] { return Words::on_host(spec.memory, count, job.stream()); };
    const auto on_device = [&] { return Words::on_device(count, job.stream()); };
    if (spec.direction != Direction::to_host) in_ = {on_host(), on_device(), spec.pieces};
    if (spec.direction != Direction::to_device) out_ = {on_device(), on_host(), spec.pieces};
  }

  void prepare(std::uint64_t round) override {
    seed_ = scramble(round) + 2ULL * job_->rank();
    in_.source.fill(seed_);
    in_.target.poison(seed_);
    out_.source.fill(seed_ + 1);
    out_.target.poison(seed_ + 1);
  }

  void run() override {
    if (spec_.direction != Direction::both) {
      (spec_.direction == Direction::to_device ? in_ : out_).copy(job_->stream());
    } else if (spec_.memory == HostMemory::pinned) {
      fork_.record(job_->stream());
      fork_.hold(side_.get());
      in_.copy(job_->stream());
      out_.copy(side_.get());
      join_.record(side_.get());
      join_.hold(job_->stream());
    } else {
      // The driver stages a pageable copy on the calling thread, so two at once take two threads.
      auto outward = std::async(std::launch::async, [this] {
        job_->processor().make_current();
        out_.copy(side_.get());
        side_.synchronize();
      });
      in_.copy(job_->stream());
      outward.get();
    }
  }

  Verification verify() override {
    Verification result = in_.target.check(seed_);
    result.merge(out_.target.check(seed_ + 1));
    return result;
  }

  [[nodiscard]] Cost cost() const override {
    return {.bytes_moved = static_cast<double>(total_bytes())};
  }
  [[nodiscard]] Clock clock() const override {
    return spec_.memory == HostMemory::pinned ? Clock::held_stream : Clock::host;
  }
  [[nodiscard]] bool takes_part() const override { return is_chosen(); }
  void describe(Measurement& measurement) override {
    if (!spec_.local_rank) setup_.describe(measurement);
  }

 private:
  [[nodiscard]] std::uint64_t total_bytes() const {
    return spec_.bytes * (spec_.direction == Direction::both ? 2 : 1);
  }
  [[nodiscard]] bool is_chosen() const {
    return !spec_.local_rank || *spec_.local_rank == job_->place().local_rank;
  }

  Job* job_;
  CopySpec spec_;
  BusSetup setup_;
  Route in_;
  Route out_;
  Stream side_;
  Event fork_;
  Event join_;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_copy(Job& job, const CopySpec& spec) {
  return std::make_unique<Copy>(job, spec);
}

}  // namespace ringside::overlap
