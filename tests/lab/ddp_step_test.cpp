#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "results/store/result_file.hpp"
#include "support/lab.hpp"
#include "support/scratch.hpp"

namespace ringside::test {
namespace {

class DdpStepInTheLab : public LabTest {
 protected:
  /// On two hosts, so that each rank has a core of its own on a small machine.
  static Measurement step(const std::string& impl, int tokens) {
    const Scratch scratch;
    const Outcome outcome = run_in_lab(
        {"--nodes", "2"},
        fmt::format("mpirun -np 2 ringside run --backend host --filter ddp_step/{} --layers 2 "
                    "--hidden 256 --tokens {} --bucket 512K --samples 3 --output {}",
                    impl, tokens, command_line({scratch.path("run.h5")})));
    EXPECT_EQ(outcome.status, 0) << outcome;
    return read_runs(scratch.path("run.h5")).front().measurements.at(0);
  }
};

TEST_F(DdpStepInTheLab, HidesHalfOfTheCommunicationBehindEqualCompute) {
  // 6.3 MB of gradients cross a link of 47.8 MB/s.
  constexpr double wire_us = 131'000;
  int tokens = 64;
  bool is_hidden = false;
  // The first run finds this machine's pace. Other work on it can spoil one of the rest.
  for (int attempt = 0; attempt < 5 && !is_hidden; ++attempt) {
    const Measurement overlapped = step("overlapped", tokens);
    const auto& metrics = overlapped.metrics;
    const double balance = metrics.at("compute_us") / metrics.at("communication_us");
    fmt::print(
        "{} tokens: compute {:.0f} us, communication {:.0f} us, step {:.0f} us, {:.2f} hidden\n",
        tokens, metrics.at("compute_us"), metrics.at("communication_us"), overlapped.time_us,
        metrics.at("hidden_share"));
    EXPECT_EQ(overlapped.wrong, 0U);
    EXPECT_GT(metrics.at("communication_us"), 0.95 * wire_us);
    is_hidden = std::fabs(balance - 1) < 0.25 && metrics.at("hidden_share") >= 0.5 &&
                metrics.at(metric::speedup) > 1.2;
    tokens = std::clamp(static_cast<int>(tokens / balance), 1, 4096);
  }
  EXPECT_TRUE(is_hidden);
}

}  // namespace
}  // namespace ringside::test
