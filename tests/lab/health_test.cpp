#include <gmock/gmock.h>

#include "support/lab.hpp"
#include "support/sysfs_tree.hpp"

namespace ringside::test {
namespace {

using HealthInLab = LabTest;

TEST_F(HealthInLab, DoctorNamesTheHostThatDiffers) {
  const SysfsTree sound(8, false);
  const SysfsTree lacking(7, false);
  const Scratch scratch;
  const std::string wrapper =
      scratch.write("wrapper",
                    "root=$1; [ $(hostname) = node2 ] && root=$2\n"
                    "[ $(hostname) = node3 ] && export NCCL_PROTO=LL\n"
                    "exec ringside doctor --backend host --sysfs-root $root");
  const Outcome outcome = run_in_lab(
      {"--slots", "2"}, command_line({"mpirun", "sh", wrapper, sound.root(), lacking.root()}));
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("adapters_missing]\n *Where: node2\n"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("setting_differs]\n *Where: node3\n"));
  EXPECT_THAT(outcome.out, testing::HasSubstr("Verdict: fail (2 failures"));
}

TEST_F(HealthInLab, SoakSeesALinkSlowDown) {
  const Scratch scratch;
  const Outcome outcome = run_in_lab(
      {"--nodes", "2"},
      "set -o pipefail; mpirun ringside soak --backend host --duration 12s --bytes 2M --output " +
          scratch.path("soak.h5") +
          " 2>&1 | { grep -qm1 busbw_GBps; sleep 5; on node2 'tc qdisc change dev eth0 root tbf "
          "rate 100mbit burst 128k latency 50ms'; cat; }");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("FAILURE +the collective slowed from"));
}

}  // namespace
}  // namespace ringside::test
