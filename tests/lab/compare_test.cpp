#include <gmock/gmock.h>

#include "support/lab.hpp"
#include "support/scratch.hpp"

namespace ringside::test {
namespace {

using CompareInTheLab = LabTest;

TEST_F(CompareInTheLab, PassesTwoHealthyRunsAndFailsASlowLink) {
  const Scratch scratch;
  const auto measure = [&](const std::vector<std::string>& options, const std::string& name) {
    const Outcome outcome = run_in_lab(
        options, "mpirun -np 2 ringside run --suite quick --filter all_reduce/ring --output " +
                     command_line({scratch.path(name)}));
    EXPECT_EQ(outcome.status, 0) << outcome;
    return scratch.path(name);
  };
  // A slow lab leaves the CPUs idle, so that other load on this machine matters little.
  const std::vector<std::string> lab{"--nodes", "2", "--rate", "200"};
  std::vector<std::string> faulty_lab = lab;
  faulty_lab.insert(faulty_lab.end(), {"--slow", "node2=100"});
  const std::string first = measure(lab, "first.h5");
  const std::string second = measure(lab, "second.h5");
  const std::string slow = measure(faulty_lab, "slow.h5");

  const Outcome same = run_ringside({"compare", first, second, "--threshold", "15"});
  EXPECT_EQ(same.status, 0) << same;
  const Outcome worse = run_ringside({"compare", first, slow, "--threshold", "15"});
  EXPECT_EQ(worse.status, 1) << worse;
  EXPECT_THAT(worse.out, testing::HasSubstr("Verdict: fail"));

  for (const std::vector<std::string>& standard :
       {std::vector<std::string>{"--expect", first}, {"--link-GBps", "0.0239"}}) {
    const Outcome healthy = run_ringside({"check", second, standard[0], standard[1]});
    EXPECT_EQ(healthy.status, 0) << healthy;
    EXPECT_THAT(run_ringside({"check", slow, standard[0], standard[1]}).out,
                testing::HasSubstr("[low_bandwidth]"));
  }
}

}  // namespace
}  // namespace ringside::test
