#include "support/disturbance.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace ringside::test {

std::string disturbed_run(const Scratch& folder, const std::string& launcher,
                          const std::string& act, const std::string& flags) {
  return fmt::format(
      "cd {} && PATH={}:$PATH {} {} ringside run --suite quick --benchmark_repetitions 10000 "
      "--timeout {} {}",
      command_line({folder.path()}), command_line({build_path("")}),
      command_line({source_path("tests/support/disturb"), act}), launcher, disturbed_timeout_s,
      flags);
}

std::string run_stuck_in(const Scratch& folder, const std::string& launcher,
                         const std::string& call, int rank) {
  return fmt::format(
      "timeout 60 {} env STUCK_IN={} STUCK_RANK={} {} {} run --backend host --suite quick "
      "--filter all_reduce/ring --timeout {} --output {}",
      launcher, call, rank, preloading("stuck_mpi"), command_line({build_path("ringside")}),
      disturbed_timeout_s, command_line({folder.path("run.h5")}));
}

int number_after(const std::string& text, const std::string& name) {
  const std::size_t at = text.find(name);
  return at == std::string::npos ? -1 : std::stoi(text.substr(at + name.size()));
}

void expect_prompt_end(const Outcome& disturbed) {
  EXPECT_EQ(number_after(disturbed.out, "survivors"), 0) << disturbed;
  EXPECT_LE(number_after(disturbed.out, "ended_after_ms"), (disturbed_timeout_s + 10) * 1000)
      << disturbed;
}

}  // namespace ringside::test
