#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "core/units.hpp"
#include "harness/bench.hpp"
#include "overlap/copy_cases.hpp"
#include "overlap/ddp/ddp_cases.hpp"
#include "support/test_job.hpp"

namespace ringside::overlap {
namespace {

Measurement measure(Job& job, const Case& chosen) {
  Bench bench(job, {.warm_ups = 1, .most_samples = 1, .least_samples = 1});
  return bench.reference(chosen);
}

enum class Fault { none, lost_bucket, last_bit };

/// Blocking MPI calls, with a fault in the second.
class FaultyEngine : public CollectiveEngine {
 public:
  FaultyEngine(const Job& job, std::size_t bytes, Fault fault)
      : job_(&job), memory_(std::make_unique<std::byte[]>(bytes)), fault_(fault) {}

  [[nodiscard]] std::byte* memory(int /*local_rank*/) const override { return memory_.get(); }
  [[nodiscard]] bool uses_host_memory() const override { return true; }
  [[nodiscard]] bool needs_host() const override { return true; }
  [[nodiscard]] std::string why_not(const CollectiveCall& /*call*/) const override { return ""; }
  bool advance() override { return true; }

  void start(const CollectiveCall& call, std::span<const StreamHandle> /*streams*/) override {
    const Fault fault = ++calls_ == 2 ? fault_ : Fault::none;
    if (fault == Fault::lost_bucket) return;
    MPI_Comm world = job_->world().handle();
    std::byte* const start = memory_.get() + call.send_offset;
    const auto count = static_cast<int>(call.count);
    if (call.collective == Collective::all_gather) {
      MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, start, 2 * count, MPI_BYTE, world);
      return;
    }
    const int all = call.collective == Collective::all_reduce ? count : count * job_->ranks();
    auto* const values = reinterpret_cast<float*>(start);
    MPI_Allreduce(MPI_IN_PLACE, values, all, MPI_FLOAT, MPI_SUM, world);
    // Too small for any tolerance to notice.
    const float error = fault == Fault::last_bit && job_->rank() == 1 ? 1 + 0x1p-21F : 1;
    for (int i = 0; i < all; ++i) values[i] = values[i] / static_cast<float>(job_->ranks()) * error;
  }

 private:
  const Job* job_;
  std::unique_ptr<std::byte[]> memory_;
  Fault fault_;
  int calls_ = 0;
};

void plain_adamw(const Job& /*job*/, const AdamWSettings& settings, int step,
                 const ParameterRange& range) {
  const AdamWReference adamw(settings, step);
  for (std::size_t i = 0; i < range.count; ++i) {
    const ParameterState state =
        adamw({range.master[i], range.first[i], range.second[i]}, range.gradient[i]);
    range.master[i] = static_cast<float>(state.master);
    range.first[i] = static_cast<float>(state.first);
    range.second[i] = static_cast<float>(state.second);
    range.weights[i] = Bf16(range.master[i]);
  }
}

Measurement ddp_step(bool overlaps, bool is_sharded, Fault fault = Fault::none,
                     const Optimizer& optimizer = plain_adamw) {
  const EngineFactory engines = [fault](Job& job, const std::string& /*impl*/, std::size_t bytes) {
    return std::make_unique<FaultyEngine>(job, bytes, fault);
  };
  const DdpSpec spec{transformer_model(1, 64, 5), 30'004, "test", overlaps, is_sharded};
  return measure(test::host_job(), ddp_case(spec, {engines, optimizer}));
}

/// When the first span of `stage` starts.
double first_start_us(const Measurement& measured, const std::string& stage) {
  return std::ranges::find(measured.timeline, stage, &StageSpan::stage)->start_us;
}

double last_start_us(const Measurement& measured, const std::string& stage) {
  double start_us = 0;
  for (const StageSpan& span : measured.timeline) {
    if (span.stage == stage) start_us = span.start_us;
  }
  return start_us;
}

TEST(DdpStep, EachVariantMatchesOneRankAndKeepsItsOrder) {
  const Measurement serial = ddp_step(false, false);
  const Measurement overlapped = ddp_step(true, false);
  const Measurement sharded = ddp_step(true, true);
  for (const Measurement* step : {&serial, &overlapped, &sharded}) {
    ASSERT_EQ(step->wrong, 0U) << step->id.label();
    EXPECT_EQ(step->metrics.at("buckets"), 7);
  }
  EXPECT_GT(first_start_us(serial, "all_reduce"), last_start_us(serial, "backward"));
  EXPECT_LT(first_start_us(overlapped, "all_reduce"), last_start_us(overlapped, "backward"));
  EXPECT_LT(first_start_us(sharded, "reduce_scatter"), last_start_us(sharded, "backward"));
  EXPECT_LT(first_start_us(sharded, "all_gather"), last_start_us(sharded, "optimizer"));
}

TEST(DdpStep, NoticesAnUpdateThatWasNotMade) {
  EXPECT_GT(ddp_step(true, false, Fault::none, [](auto&&...) {}).wrong, 0U);
}

TEST(DdpStep, NoticesALostBucketAndRanksThatDifferInTheLastBit) {
  if (test::host_job().ranks() == 1) GTEST_SKIP() << "one rank has no peer";
  EXPECT_GT(ddp_step(true, false, Fault::lost_bucket).wrong, 0U);
  EXPECT_GT(ddp_step(true, true, Fault::lost_bucket).wrong, 0U);
  EXPECT_GT(ddp_step(true, false, Fault::last_bit).wrong, 0U);
}

TEST(DdpStep, AModelTooLargeIsRefusedBeforeAnyAllocation) {
  const auto make = [] {
    make_ddp_step(test::host_job(), {transformer_model(1024, 65536, 8), MiB}, {});
  };
  EXPECT_THAT(make, testing::ThrowsMessage<CaseUnavailable>(testing::HasSubstr("the model needs")));
}

TEST(Copies, ArriveWholeInEachDirection) {
  RINGSIDE_SKIP_WITHOUT_GPU();
  for (const Direction direction : {Direction::to_device, Direction::to_host, Direction::both}) {
    for (const HostMemory memory : {HostMemory::pinned, HostMemory::pageable}) {
      for (const std::uint64_t bytes : {std::uint64_t{4}, MiB + 12}) {
        const Measurement copy = measure(*test::gpu_job(), copy_case({direction, memory, bytes}));
        EXPECT_EQ(copy.wrong, 0U) << copy.id.label();
        EXPECT_GT(std::stoi(copy.notes.at("copy_engines")), 0);
      }
    }
  }
}

TEST(Transfers, AreWrongUntilTheyHaveRun) {
  RINGSIDE_SKIP_WITHOUT_GPU();
  Job& job = *test::gpu_job();
  constexpr std::uint64_t bytes = 33 * MiB;  // More than pageable words are checked at a time.
  for (const HostMemory memory : {HostMemory::pinned, HostMemory::pageable}) {
    for (const auto& workload : {make_copy(job, {Direction::to_host, memory, bytes}),
                                 make_pipeline(job, {memory, false, bytes, 4, 2}, 3)}) {
      workload->prepare(1);
      EXPECT_EQ(workload->verify().wrong, bytes / 4);
      workload->run();
      EXPECT_EQ(workload->verify().wrong, 0U);
    }
  }
}

Measurement pipeline(const PipelineSpec& spec) {
  return measure(*test::gpu_job(),
                 {.make = [&](Job& job) { return make_pipeline(job, spec, 1000); }});
}

TEST(Pipeline, IsRightHoweverItIsCut) {
  RINGSIDE_SKIP_WITHOUT_GPU();
  for (const auto& [chunks, streams] : {std::pair{1, 4}, {5, 1}, {7, 2}, {33, 3}, {300, 8}}) {
    for (const int form : {0, 1, 2}) {
      const HostMemory memory = form == 0 ? HostMemory::pageable : HostMemory::pinned;
      EXPECT_EQ(pipeline({memory, form == 2, MiB + 12, chunks, streams}).wrong, 0U)
          << chunks << " chunks, " << streams << " streams, form " << form;
    }
  }
}

TEST(Pipeline, TimelineShowsEachBufferHeldByOneChunk) {
  RINGSIDE_SKIP_WITHOUT_GPU();
  constexpr int chunks = 10;
  constexpr int buffers = 3;
  std::map<std::pair<std::string, int>, StageSpan> spans;
  for (const StageSpan& span :
       pipeline({HostMemory::pinned, false, 16 * MiB, chunks, buffers}).timeline) {
    spans[{span.stage, span.chunk}] = span;
  }
  EXPECT_EQ(spans.size(), 3U * chunks);
  const auto expect_order = [&](const char* early, int early_chunk, const char* late, int chunk) {
    constexpr double resolution_us = 2;
    EXPECT_LE(spans.at({early, early_chunk}).end_us,
              spans.at({late, chunk}).start_us + resolution_us);
  };
  for (int chunk = 0; chunk < chunks; ++chunk) {
    expect_order("copy_in", chunk, "compute", chunk);
    expect_order("compute", chunk, "copy_out", chunk);
    if (chunk >= buffers) expect_order("copy_out", chunk - buffers, "copy_in", chunk);
  }
}

}  // namespace
}  // namespace ringside::overlap
