#include <gtest/gtest.h>

#include <set>

#include "core/units.hpp"
#include "overlap/copy_cases.hpp"
#include "overlap/ddp/ddp_cases.hpp"
#include "overlap/pipeline_cases.hpp"
#include "overlap/pipeline_model.hpp"

namespace ringside::overlap {
namespace {

TEST(PipelineModel, OneBufferOverlapsNothing) {
  const StageTimes chunk{10, 7, 12, 15};
  EXPECT_DOUBLE_EQ(predict_pipeline_us(chunk, 8, 1), 8 * 29);
  EXPECT_DOUBLE_EQ(pipeline_bound_us(chunk.scaled(8), 1), 8 * 29);
}

TEST(PipelineModel, ComputeBoundPaysForFillAndDrain) {
  EXPECT_NEAR(predict_pipeline_us({10, 50, 12, 15}, 16, 4), 10 + 16 * 50 + 12, 1e-6);
}

TEST(PipelineModel, DirectionsShareTheBus) {
  // All but the first copy in and the last copy out have the other direction beside them.
  EXPECT_NEAR(predict_pipeline_us({10, 0, 10, 10}, 32, 4), 33 * 10, 1e-6);
  EXPECT_NEAR(predict_pipeline_us({10, 0, 10, 16}, 32, 4), 10 + 31 * 16 + 10, 1e-6);
}

TEST(PipelineModel, TwoBuffersCannotKeepThreeStagesBusy) {
  const StageTimes even{10, 10, 10, 10};
  EXPECT_NEAR(predict_pipeline_us(even, 64, 3), 66 * 10, 1e-6);
  EXPECT_NEAR(predict_pipeline_us(even, 64, 2), 32 * 30 + 10, 1e-6);
}

TEST(PipelineModel, NoPredictionBeatsTheBound) {
  for (const double compute_us : {0.0, 3.0, 14.0, 90.0}) {
    for (const int chunks : {1, 2, 7, 256}) {
      for (const int buffers : {1, 2, 3, 8}) {
        const StageTimes chunk{10, compute_us, 11, 14};
        EXPECT_GE(predict_pipeline_us(chunk, chunks, buffers) + 1e-6,
                  pipeline_bound_us(chunk.scaled(chunks), buffers));
      }
    }
  }
}

TEST(PipelineModel, HiddenShareRunsFromSerialToComputeAlone) {
  const StageTimes whole{100, 300, 100, 130};
  EXPECT_DOUBLE_EQ(hidden_copy_share(whole, 500), 0);
  EXPECT_DOUBLE_EQ(hidden_copy_share(whole, 350), 0.75);
  EXPECT_DOUBLE_EQ(hidden_copy_share(whole, 300), 1);
}

TEST(PipelineModel, CostlierChunksAreRecommendedFewer) {
  const StageTimes whole{20'000, 20'000, 20'000, 20'000};
  // With c chunks that cost f each, the time is (c + 2)(20000 / c + f): least at 200 / sqrt(f).
  EXPECT_EQ(recommend_chunks(whole, {1, 1, 1, 1}, 4), 128);
  EXPECT_EQ(recommend_chunks(whole, {150, 150, 150, 150}, 4), 16);
}

TEST(Models, HaveThePublishedSizes) {
  // GPT-2 without its biases, norms and positions, and with its vocabulary padded to 50304.
  EXPECT_EQ(preset_model("gpt2").parameters(), 123'568'128U);
  EXPECT_EQ(preset_model("7b-layer").parameters(), 202'375'168U);
  EXPECT_EQ(transformer_model(3, 256, 8).parameters(), 3U * 12 * 256 * 256);
}

TEST(BucketLayout, GivesEachGradientOneOwner) {
  for (const int ranks : {1, 2, 3, 7}) {
    for (const std::uint64_t bucket_bytes : {4 * KiB, 10'004 * std::uint64_t{1}, GiB}) {
      const Buckets buckets(12'345, bucket_bytes, ranks);
      std::size_t next = 0;
      for (int bucket = 0; bucket < buckets.count(); ++bucket) {
        ASSERT_EQ(buckets.first(bucket), next);
        for (int rank = 0; rank < ranks; ++rank) {
          ASSERT_EQ(buckets.owner(next), rank);
          next += buckets.shard_size(bucket);
          ASSERT_EQ(buckets.owner(next - 1), rank);
        }
      }
      EXPECT_EQ(next, buckets.elements);
      EXPECT_GE(next, 12'345U);
    }
  }
}

TEST(OverlapCases, EachIsListedOnce) {
  for (const Suite suite : {Suite::quick, Suite::standard, Suite::full}) {
    const CasePlan plan{suite, Backend::cuda, 16, 64 * GiB, 8};
    std::set<CaseId> ids;
    for (const auto& cases :
         {copy_cases(plan), pipeline_cases(plan, {}), ddp_cases(plan, {}, {})}) {
      for (const Case& listed : cases)
        EXPECT_TRUE(ids.insert(listed.id).second) << listed.id.label();
    }
  }
}

TEST(OverlapCases, EachGpuOfAHostCopiesAloneAndAllTogether) {
  std::set<std::string> gpus;
  for (const Case& listed : copy_cases({Suite::standard, Backend::cuda, 6, 64 * GiB, 3})) {
    gpus.insert(listed.id.parameters.at("gpu"));
  }
  EXPECT_EQ(gpus, (std::set<std::string>{"0", "1", "2", "all"}));
}

TEST(OverlapCases, TransfersAreSkippedOnTheHostWithTheReason) {
  for (const auto& cases : {copy_cases({}), pipeline_cases({}, {})}) {
    EXPECT_FALSE(cases.empty());
    for (const Case& listed : cases) EXPECT_EQ(listed.skip_reason, needs_gpu);
  }
}

}  // namespace
}  // namespace ringside::overlap
