#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "support/program.hpp"
#include "support/scratch.hpp"

namespace ringside::test {
namespace {

using testing::HasSubstr;

TEST(Install, TheTreeWorksAfterItIsMoved) {
  const Scratch scratch;
  const Outcome installed = run_shell(
      command_line({"cmake", "--install", build_path(""), "--prefix", scratch.path("first")}));
  ASSERT_EQ(installed.status, 0) << installed;
  std::filesystem::rename(scratch.path("first"), scratch.path("moved here"));
  const auto in_tree = [&](const std::string& line) {
    return run_shell(command_line({"cd", scratch.path("moved here")}) + " && " + line);
  };

  const Outcome shown = in_tree(
      "bin/ringside run --backend host --suite quick --filter all_reduce/ring --output a.h5 "
      ">/dev/null && bin/ringside show a.h5");
  EXPECT_EQ(shown.status, 0) << shown;
  EXPECT_THAT(shown.out, HasSubstr("all_reduce"));

  const Outcome linked = in_tree("bin/all_gather_perf --backend host -b 1K -e 1K");
  EXPECT_EQ(linked.status, 0) << linked;
  EXPECT_THAT(linked.out, HasSubstr("Avg bus bandwidth"));
  EXPECT_EQ(in_tree("find bin -name '*_perf' -lname ringside | wc -l").out, "9\n");

  // With no PATH to speak of, the script finds the program of its own tree.
  const Outcome checked = in_tree("env -i share/ringside/slurm/health-check --no-such-flag");
  EXPECT_THAT(checked.err, HasSubstr("unknown flag")) << checked;
  EXPECT_EQ(in_tree("test -x share/ringside/slurm/validate.sbatch").status, 0);
}

}  // namespace
}  // namespace ringside::test
