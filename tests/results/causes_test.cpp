#include <gmock/gmock.h>

#include <map>

#include "core/catalogue.hpp"
#include "core/text.hpp"
#include "outcomes.hpp"
#include "results/import/importer.hpp"
#include "results/output/json_text.hpp"
#include "support/program.hpp"
#include "support/scratch.hpp"

// The causes that `check` names for a slow collective.

namespace ringside::test {
namespace {

using judge::Standard;
using testing::HasSubstr;
using testing::Not;

TEST(Causes, AreQuotedFromTheLog) {
  const std::string staged = "Connected all rings, use ring PXN 0 GDR 0";
  EXPECT_THAT(outcome_of(saying(logged(2, 1, 15), {staged})), fails_with(staged));
  EXPECT_THAT(outcome_of(saying(logged(2, 1, 46), {staged}), expecting("ib-ndr")), passes);
  EXPECT_THAT(outcome_of(saying(logged(2, 1, 7, "NVIDIA GeForce RTX 3090"), {staged})), is_open);

  const std::string sockets = "Using network Socket";
  EXPECT_THAT(outcome_of(saying(logged(1, 8, 478), {sockets})), passes);
  EXPECT_THAT(outcome_of(saying(logged(2, 8, 3), {sockets})), is_open);
  EXPECT_THAT(outcome_of(saying(logged(2, 8, 3), {"NET/IB : Using [0]mlx5_0:1/IB", sockets})),
              fails_with("socket_fallback"));
  EXPECT_THAT(outcome_of(saying(logged(2, 8, 3), {"NET/Socket : Using [0]ib0:<0>", sockets})),
              fails_with("socket_fallback"));
  EXPECT_THAT(outcome_of(saying(logged(2, 8, 3), {"NET/OFI Selected Provider is tcp"}),
                         expecting("efa-v2")),
              fails_with("socket_fallback"));
  EXPECT_THAT(outcome_of(logged(2, 8, 3), expecting("ib-ndr")), fails_with("TCP sockets"));

  const std::string copied = "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct";
  EXPECT_THAT(outcome_of(saying(logged(1, 8, 20), {copied})), fails_with("peer_access_unused"));
  EXPECT_THAT(outcome_of(saying(logged(1, 2, 20, "NVIDIA L40S"), {copied})), passes);
}

TEST(Causes, AStorageAdapterWithoutGpudirectIsNone) {
  const auto run = saying(logged(2, 8, 365), {"NET/IB : GPU Direct RDMA Disabled for HCA 8",
                                              "Connected all rings, use ring PXN 0 GDR 1"});
  EXPECT_THAT(outcome_of(run), is_open);
}

TEST(Causes, TheChannelsCountAndNotWhatAnAdapterOffers) {
  const std::string able = "NET/IB : GPU Direct RDMA Enabled for HCA 0 'mlx5_0'";
  const std::string unable = "NET/IB : GPU Direct RDMA Disabled for HCA 8 'mlx5_8'";
  const std::string far = "GPU Direct RDMA Disabled for GPU 0 / HCA 0 (distance 7 > 4)";
  const std::string channel = "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0";
  const auto slow = logged(2, 8, 90);
  EXPECT_THAT(outcome_of(saying(slow, {able, far, channel})),
              fails_with("NCCL sent between nodes through the CPU's memory"));
  EXPECT_THAT(outcome_of(saying(slow, {unable})), fails_with(unable));
  EXPECT_THAT(
      outcome_of(saying(slow, {able, unable, far, channel + "/GDRDMA"}), expecting("ib-ndr")),
      testing::AllOf(fails_with("low_bandwidth"), Not(HasSubstr("gpudirect_unused"))));
}

TEST(Causes, SocketsAreTracedToAHostWithoutAdapters) {
  const std::string none = "NET/IB : No device found.";
  EXPECT_THAT(
      outcome_of(saying(logged(2, 8, 3), {none, "Using network Socket"}), expecting("ib-ndr")),
      fails_with(none));
}

TEST(Causes, ADetourInsideALogsNodeFailsNoNode) {
  for (const std::string path : {"SHM/direct/direct", "NET/Socket/0"}) {
    const auto run = saying(logged(1, 8, 5), {"Channel 00 : 0[0] -> 1[0] via " + path});
    EXPECT_THAT(outcome_of(run), testing::AllOf(fails_with("peer_access_unused"), HasSubstr(path)));
    EXPECT_THAT(judge::judge({&run, 1}).untested, testing::ElementsAre("node1"));
  }
}

TEST(Causes, ALogsLatencyFailsNoNodeAndLoggingExcusesIt) {
  auto run = with_made_up_sweep(made_up_cluster(1, 8), 480, 90);
  run.command = "import";
  EXPECT_THAT(outcome_of(run), fails_with("high_latency"));
  EXPECT_THAT(judge::judge({&run, 1}).untested, testing::ElementsAre("node1"));
  EXPECT_THAT(outcome_of(saying(run, {"AllReduce: opCount 0 sendbuff 0x1"})), passes);
  EXPECT_THAT(outcome_of(saying(run, {"4096 Bytes -> Algo 0 proto 0 time 25.8"})), passes);
}

TEST(Causes, AdviceNamesOnlyPartsThatTheMachineHas) {
  const Standard linked{.link_GBps = 16};
  EXPECT_THAT(outcome_of(logged(1, 2, 4, "NVIDIA GeForce RTX 2080 Ti"), linked),
              testing::AllOf(fails_with("peer access"), Not(HasSubstr("NVLink"))));
  EXPECT_THAT(outcome_of(logged(1, 8, 4, "AMD Instinct MI300X"), linked),
              testing::AllOf(fails_with("low_bandwidth"), Not(HasSubstr("nvidia-smi"))));
  EXPECT_THAT(outcome_of(logged(1, 8, 200)),
              testing::AllOf(fails_with("NVLinks"), Not(HasSubstr("port"))));
}

TEST(Causes, AProgramWithoutMpiFailsNoNode) {
  auto run = logged(1, 8, 20);
  run.findings.push_back(finding_of("log_header_repeated", {.message = "It ran without MPI."}));
  EXPECT_THAT(outcome_of(run), testing::StartsWith("fail\nlog_header_repeated"));
  EXPECT_THAT(judge::judge({&run, 1}).failed, testing::IsEmpty());
}

TEST(Causes, ASettingThatSlowsNcclFailsNoNode) {
  auto run = logged(1, 8, 20);
  EXPECT_THAT(judge::judge({&run, 1}).failed, testing::ElementsAre("node1"));
  run.settings["NCCL_P2P_DISABLE"] = "1";
  EXPECT_THAT(outcome_of(run), fails_with("NCCL_P2P_DISABLE=1"));
  EXPECT_THAT(judge::judge({&run, 1}).failed, testing::IsEmpty());
}

TEST(Causes, ACollapseNeedsNoExpectationButADipIsNone) {
  const auto slow_between = [](std::uint64_t first_bytes, std::uint64_t last_bytes) {
    auto run = logged(3, 8, 100, "");
    for (Measurement& row : run.measurements) {
      if (row.id.bytes >= first_bytes && row.id.bytes <= last_bytes) row.time_us *= 5;
    }
    return outcome_of(run);
  };
  EXPECT_THAT(slow_between(64 * MiB, 8 * GiB), fails_with("collapsed from 64 MiB on"));
  EXPECT_THAT(slow_between(16 * MiB, GiB), is_open);
  EXPECT_THAT(slow_between(8 * GiB, 8 * GiB), is_open);
}

TEST(JudgedLogs, GetTheirVerdictsAndNameTheirCauses) {
  const std::string folder = source_path("../shared/logs/judged/");
  const std::string text = read_file(folder + "verdicts.json");
  if (text.empty()) GTEST_SKIP() << "it needs the logs in " << folder;
  const output::Json verdicts = output::Json::parse(text);
  for (const auto& [name, truth] : verdicts.items()) {
    const std::string flags =
        truth["import_flags"].get<std::string>() + " " + truth["check_flags"].get<std::string>();
    std::map<std::string_view, std::string> given;
    const auto words = split(trim(flags), ' ');
    for (std::size_t at = 0; at + 1 < words.size(); at += 2) given[words[at]] = words[at + 1];

    logs::Importer importer(
        {collective_named(given["--collective"]), parse_number<int>(given["--ranks"])});
    importer.read_file(folder + name);
    Standard standard = expecting(given.contains("--expect") ? given["--expect"] : "auto",
                                  {parse_number<int>(given["--adapters"] + given["--nics"]),
                                   parse_number<double>(given["--adapter-rate-Gbps"])});
    standard.link_GBps = parse_number<double>(given["--link-GBps"]);
    const std::string outcome = outcome_of(importer.runs(), standard);
    EXPECT_THAT(outcome, testing::StartsWith(truth["verdict"].get<std::string>())) << name;
    EXPECT_THAT(outcome, testing::ContainsRegex(truth.value("says", "."))) << name;
  }
}

}  // namespace
}  // namespace ringside::test
