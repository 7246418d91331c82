#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "core/arithmetic.hpp"
#include "core/units.hpp"
#include "cuda/devices.hpp"
#include "kernels/steps/step_cases.hpp"
#include "kernels/steps/step_data.hpp"

namespace ringside::steps {
namespace {

/// Lengths on both sides of a pack and of a tile, and an empty tensor.
const std::vector<std::size_t> uneven{1, 7, 2047, 0, 2048, 2049, 3, 10'001, 4096};

std::vector<StepSpec> optimizers(const std::vector<std::size_t>& tensors) {
  return {{.step = Step::adamw, .tensors = tensors},
          {.step = Step::adamw, .mixed = true, .tensors = tensors},
          {.step = Step::sgd, .tensors = tensors},
          {.step = Step::clip_adamw, .tensors = tensors},
          {.step = Step::clip_adamw, .mixed = true, .tensors = tensors}};
}

std::vector<StepSpec> chains(std::size_t rows, std::size_t columns) {
  return {{.step = Step::forward, .rows = rows, .columns = columns},
          {.step = Step::backward, .rows = rows, .columns = columns},
          {.step = Step::train_step, .rows = rows, .columns = columns}};
}

struct Result {
  Verification verification;
  Measurement described;
};

class Steps : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::cuda && find_devices().devices.empty()) GTEST_SKIP() << "no GPU";
  }

  static std::unique_ptr<StepData> make(const StepSpec& spec) {
    return GetParam() == Backend::cuda ? make_gpu_step_data(nullptr, 0, spec)
                                       : make_host_step_data(0, spec);
  }

  static Result run(const StepSpec& spec, const std::string& left_out = "", int rounds = 2) {
    const auto data = make(spec);
    const std::vector<StepKernel> kernels = data->kernels();
    Result result;
    for (int round = 1; round <= rounds; ++round) {
      data->fill(scramble(round));
      for (const StepKernel& kernel : kernels) {
        if (kernel.name != left_out) kernel.run();
      }
      result.verification.merge(data->check());
    }
    data->describe(result.described);
    return result;
  }

  static void expect_right(const StepSpec& spec, int rounds = 2) {
    const Verification found = run(spec, "", rounds).verification;
    EXPECT_EQ(found.wrong, 0U) << step_case(spec).id.label() << ": element " << found.first.offset
                               << " is " << found.first.actual << ", not " << found.first.expected;
  }

  static void expect_both_forms_right(const std::vector<StepSpec>& specs, std::size_t skew = 0) {
    for (StepSpec spec : specs) {
      spec.skew = skew;
      for (const bool fused : {false, true}) {
        spec.fused = fused;
        expect_right(spec);
      }
    }
  }
};

TEST_P(Steps, OptimizersMatchFloat64AtOddLengths) {
  for (const std::size_t count : {1, 5, 2048, 70'001}) expect_both_forms_right(optimizers({count}));
}

TEST_P(Steps, OneLaunchCoversUnevenTensors) {
  expect_both_forms_right(optimizers(uneven));
  const std::vector<StepKernel> kernels = make({.tensors = uneven})->kernels();
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(kernels.front().launches, 1);
}

TEST_P(Steps, ChainsMatchFloat64AtOddShapes) {
  for (const auto& [rows, columns] : {std::pair{1, 1}, {3, 7}, {301, 8}, {65, 1001}, {77, 1024}}) {
    expect_both_forms_right(chains(rows, columns));
  }
}

TEST_P(Steps, UnalignedTensorsAreRight) {
  for (const std::size_t skew : {1, 2}) {
    expect_both_forms_right(optimizers(uneven), skew);
    expect_both_forms_right(chains(33, 256), skew);
  }
}

TEST_P(Steps, OverflowedGradientSkipsTheStep) {
  using Limits = std::numeric_limits<float>;
  for (const float gradient : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 3.F}) {
    for (const int form : {0, 1, 2, 3}) {
      const Result result = run({.step = Step::clip_adamw,
                                 .fused = form % 2 == 1,
                                 .mixed = form >= 2,
                                 .tensors = uneven,
                                 .last_gradient = gradient});
      // The reference leaves every parameter, and the count of steps, as they were.
      EXPECT_EQ(result.verification.wrong, 0U) << gradient << " in form " << form;
      EXPECT_EQ(result.described.notes.contains("update"), !std::isfinite(gradient));
    }
  }
}

TEST_P(Steps, FusedAndUnfusedDropTheSameElementsAtTheRightRate) {
  StepSpec spec{.step = Step::forward, .rows = 512, .columns = 1024};
  const Result fused = run(spec);
  spec.fused = false;
  const Result unfused = run(spec);
  // Each is checked, element by element, against the one mask.
  EXPECT_EQ(fused.verification.wrong + unfused.verification.wrong, 0U);
  const double share = fused.described.metrics.at("dropped_share");
  EXPECT_EQ(share, unfused.described.metrics.at("dropped_share"));
  EXPECT_NEAR(share, 0.1, 0.003);  // Five standard deviations.
}

TEST_P(Steps, TheCheckMissesNoKernel) {
  std::vector<StepSpec> specs = optimizers({5000});
  for (const StepSpec& chain : chains(16, 256)) specs.push_back(chain);
  for (StepSpec& spec : specs) {
    for (const bool fused : {false, true}) {
      spec.fused = fused;
      for (const StepKernel& kernel : make(spec)->kernels()) {
        if (kernel.name == "overflow") continue;  // It changes nothing for finite gradients.
        EXPECT_GT(run(spec, kernel.name, 1).verification.wrong, 0U)
            << step_case(spec).id.label() << " without " << kernel.name;
      }
    }
  }
}

TEST_P(Steps, CountsTheBytesOfEachForm) {
  const auto bytes_per_element = [](StepSpec spec, bool fused) {
    spec.fused = fused;
    double bytes = 0;
    for (const StepKernel& kernel : make(spec)->kernels()) bytes += kernel.bytes_moved;
    return bytes / 1024;
  };
  std::vector<StepSpec> specs = optimizers({1024});
  specs.push_back({.step = Step::forward, .rows = 4, .columns = 256});
  specs.push_back({.step = Step::backward, .rows = 4, .columns = 256});
  const std::vector<std::pair<double, double>> expected{{28, 56}, {28, 58}, {20, 36}, {32, 80},
                                                        {30, 84}, {6, 18},  {6, 12}};
  for (std::size_t i = 0; i < specs.size(); ++i) {
    EXPECT_EQ(std::pair(bytes_per_element(specs[i], true), bytes_per_element(specs[i], false)),
              expected[i])
        << step_case(specs[i]).id.label();
  }
}

INSTANTIATE_TEST_SUITE_P(On, Steps, testing::Values(Backend::host, Backend::cuda),
                         [](const auto& test) {
                           return test.param == Backend::cuda ? "gpu" : "host";
                         });

class HugeSteps : public Steps {};

TEST_P(HugeSteps, IndexesDoNotWrap) {
  if (find_devices().devices.front().memory_bytes < 48 * GiB) GTEST_SKIP() << "needs 48 GiB";
  constexpr std::size_t past_int = (std::size_t{1} << 31U) + 4099;
  expect_right({.step = Step::clip_adamw, .tensors = {past_int, 77}}, 1);
  // These pass 2^32 too.
  expect_right({.step = Step::forward, .rows = 524'291, .columns = 8192}, 1);
  expect_right({.step = Step::backward, .rows = 524'291, .columns = 8192}, 1);
}

INSTANTIATE_TEST_SUITE_P(On, HugeSteps, testing::Values(Backend::cuda),
                         [](const auto& /*test*/) { return "gpu"; });

// The known answers that come with Random123, its authors' library.
TEST(Philox, GivesThePublishedAnswers) {
  const auto words = [](const PhiloxBlock& block) {
    return std::vector<std::uint32_t>(block.words, block.words + 4);
  };
  EXPECT_EQ(words(philox({}, 0)), words({{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}));
  EXPECT_EQ(words(philox({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0x299f31d0a4093822)),
            words({{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}));
}

TEST(DropoutMask, KeepsTheMeanAndDependsOnTheKey) {
  const Dropout one(0.25, 1);
  const Dropout other(0.25, 2);
  constexpr int count = 100'000;
  double sum = 0;
  int differing = 0;
  for (int i = 0; i < count; ++i) {
    sum += one.factor_at(i);
    differing += one.factor_at(i) != other.factor_at(i) ? 1 : 0;
  }
  EXPECT_NEAR(sum / count, 1, 0.01);
  EXPECT_NEAR(1.0 * differing / count, 2 * 0.25 * 0.75, 0.01);
}

TEST(Bf16Value, RoundsTiesToEvenAndKeepsNaN) {
  EXPECT_EQ(static_cast<float>(Bf16(1 + 0x1p-8F)), 1);
  EXPECT_EQ(static_cast<float>(Bf16(1 + 3 * 0x1p-8F)), 1 + 0x1p-6F);
  EXPECT_EQ(static_cast<float>(Bf16(-1 - 0x1.1p-8F)), -1 - 0x1p-7F);
  EXPECT_TRUE(std::isnan(static_cast<float>(Bf16(std::numeric_limits<float>::quiet_NaN()))));
}

TEST(AdamW, FirstStepMovesByTheLearningRate) {
  const ParameterState state = AdamWReference({}, 1)({.master = 2}, -0.5);
  EXPECT_NEAR(state.master, 2 * (1 - 1e-5) + 1e-3, 1e-10);
  EXPECT_NEAR(state.first, -0.05, 1e-15);
  EXPECT_NEAR(state.second, 0.00025, 1e-15);
}

TEST(AdamW, StaysWithFloat64For100Steps) {
  constexpr std::size_t count = 1001;
  std::vector<float> gradient(count);
  std::vector<float> master(count);
  std::vector<float> first(count);
  std::vector<float> second(count);
  std::vector<ParameterState> exact(count);
  for (std::size_t i = 0; i < count; ++i) exact[i].master = master[i] = signed_unit(0, i);
  for (int step = 1; step <= 100; ++step) {
    const AdamWReference reference({}, step);
    for (std::size_t i = 0; i < count; ++i) {
      gradient[i] = signed_unit(step, i);
      exact[i] = reference(exact[i], gradient[i]);
    }
    host_fused_adamw({}, step,
                     {count, gradient.data(), master.data(), first.data(), second.data()});
  }
  for (std::size_t i = 0; i < count; ++i) ASSERT_NEAR(master[i], exact[i].master, 1e-5) << i;
}

TEST(StepCases, Gpt2Has148Tensors) {
  const std::vector<std::size_t> tensors = gpt2_tensors();
  EXPECT_EQ(tensors.size(), 148U);
  EXPECT_EQ(std::accumulate(tensors.begin(), tensors.end(), std::size_t{0}), 124'439'808U);
}

TEST(StepCases, ShrinkToFitASmallGpu) {
  for (const Case& listed : step_cases({Suite::full, Backend::cuda, 1, GiB})) {
    EXPECT_LE(listed.id.bytes, GiB / 6) << listed.id.label();
  }
}

}  // namespace
}  // namespace ringside::steps
