#include "support/lab.hpp"

namespace ringside::test {
namespace {

void skip_unless_lab_runs(const std::string& options) {
  const Outcome check =
      run_shell(command_line({source_path("scripts/lab")}) + " --check " + options);
  if (check.status != 0) GTEST_SKIP() << check.err;
}

}  // namespace

Outcome run_in_lab(const std::vector<std::string>& options, const std::string& line) {
  std::vector<std::string> words{source_path("scripts/lab")};
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(), {"--", "bash", "-c", line});
  return run_shell("PATH=" + command_line({build_path("")}) + ":$PATH " + command_line(words));
}

void LabTest::SetUp() { skip_unless_lab_runs(""); }
void SlurmLabTest::SetUp() { skip_unless_lab_runs("--slurm"); }

}  // namespace ringside::test
