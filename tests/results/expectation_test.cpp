#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>

#include "core/text.hpp"
#include "outcomes.hpp"
#include "results/judge/judge.hpp"
#include "results/store/result_file.hpp"
#include "support/made_up_node.hpp"
#include "support/made_up_run.hpp"
#include "support/program.hpp"
#include "support/scratch.hpp"

// What `check` expects of each kind of machine without being told.

namespace ringside::test {
namespace {

using judge::Standard;
using testing::HasSubstr;
using testing::Not;

std::string stored_outcome_of(const Run& run) {
  const Scratch scratch;
  store::write_runs(scratch.path("run.h5"), {&run, 1});
  return outcome_of(store::read_runs(scratch.path("run.h5")));
}

/// `run`, with its all-reduce turned into another collective of the same bus bandwidth.
Run as_collective(Run run, Collective collective) {
  const double ratio =
      bus_factor(collective, *run.ranks) / bus_factor(Collective::all_reduce, *run.ranks);
  for (Measurement& row : run.measurements) {
    row.id.name = name_of(collective);
    if (!reduces(collective)) row.id.parameters.clear();
    row.time_us *= ratio;
    *row.algbw_GBps /= ratio;
  }
  return run;
}

Run inspected_cluster(const MadeUpNode& node, int nodes) {
  Run run{.command = "run", .complete = true, .backend = "cuda"};
  for (int index = 1; index <= nodes; ++index) node.add_to(run, fmt::format("node{}", index));
  return run;
}

TEST(Machines, ABoardOfFourWithoutASwitch) {
  const MadeUpNode board{.gpus = 4, .has_nvswitch = false, .cards = {}};
  const auto healthy = with_made_up_sweep(inspected_cluster(board, 1), 335);
  EXPECT_THAT(stored_outcome_of(healthy), passes);
  EXPECT_THAT(outcome_of(healthy, expecting("h100-sxm")), passes);
  EXPECT_THAT(stored_outcome_of(slowed_by(healthy, 1.25)), fails_with("without NVSwitch"));

  auto pair = inspected_cluster(board, 1);
  pair.placement.resize(2);
  pair.ranks = 2;
  EXPECT_THAT(outcome_of(with_made_up_sweep(pair, 110)), passes);
  EXPECT_THAT(outcome_of(with_made_up_sweep(pair, 60)), fails_with("low_bandwidth"));
}

TEST(Machines, TwoGpusInALogMayBeOnEitherBoard) {
  EXPECT_THAT(outcome_of(logged(1, 2, 320)), passes);
  EXPECT_THAT(outcome_of(logged(1, 2, 200)), fails_with("low_bandwidth"));
  EXPECT_THAT(outcome_of(logged(1, 2, 110)), testing::AllOf(is_open, HasSubstr("--gpus")));
  EXPECT_THAT(outcome_of(logged(1, 2, 110), {.gpus = 4}), passes);
  EXPECT_THAT(outcome_of(logged(1, 2, 110), {.gpus = 8}), fails_with("low_bandwidth"));
  EXPECT_THAT(outcome_of(logged(1, 2, 30)), fails_with("peer access"));
}

TEST(Machines, ABoxOfPcieCards) {
  const MadeUpNode box{.gpu_model = "NVIDIA RTX PRO 6000 Blackwell Server Edition",
                       .gpus = 4,
                       .gpus_per_switch = 4,
                       .nvlinks = 0,
                       .cards = {}};
  const auto healthy = with_made_up_sweep(inspected_cluster(box, 1), 26);
  EXPECT_THAT(stored_outcome_of(healthy), passes);
  EXPECT_THAT(stored_outcome_of(slowed_by(healthy, 2)),
              testing::AllOf(fails_with("PCIe"), Not(HasSubstr("NVLink"))));

  EXPECT_THAT(outcome_of(logged(1, 2, 20, "NVIDIA L40S")), passes);
  EXPECT_THAT(outcome_of(logged(1, 8, 1.5, "NVIDIA L40S")),
              testing::AllOf(is_open, HasSubstr("--machine")));
}

TEST(Machines, ANodeWithSixteenPorts) {
  const MadeUpNode node{.cards = {{.layer = "Ethernet", .rate_Gbps = 200, .ports = {"up", "up"}}}};
  const auto healthy = with_made_up_sweep(inspected_cluster(node, 4), 360, 40);
  EXPECT_THAT(stored_outcome_of(healthy), passes);

  auto halved = slowed_by(healthy, 2);
  EXPECT_THAT(stored_outcome_of(halved), fails_with("16 ports of 200 Gbit/s"));
  for (int card = 0; card < 8; ++card) take_down(halved, "node2", fmt::format("mlx5_{}:2", card));
  EXPECT_THAT(stored_outcome_of(halved), fails_with("16 ports of 200 Gbit/s"));
}

TEST(Machines, ARackIsHeldToItsNvlinks) {
  const MadeUpNode tray{
      .gpu_model = "NVIDIA GB200", .gpus = 4, .cards = {{.count = 4, .switches = {0, 1, 2, 3}}}};
  const auto in_racks = [&](int trays, int racks) {
    auto run = inspected_cluster(tray, trays);
    for (const RankPlace& place : run.placement) {
      run.facts.push_back({place.host, fmt::format("gpu{}", place.local_rank), "nvlink_domain",
                           fmt::format("rack{}", place.rank * racks / *run.ranks)});
    }
    return run;
  };
  const auto healthy = with_made_up_sweep(in_racks(18, 1), 850, 40);
  EXPECT_THAT(stored_outcome_of(healthy), passes);
  EXPECT_THAT(stored_outcome_of(slowed_by(healthy, 1.25)), fails_with("gb200-nvl72"));
  EXPECT_THAT(outcome_of(with_made_up_sweep(in_racks(18, 1), 180, 40)),
              fails_with("fallen back to the network"));

  // Two trays in each of two racks are held to their eight ports.
  const auto apart = as_collective(with_made_up_sweep(in_racks(4, 2), 375), Collective::all_gather);
  EXPECT_THAT(outcome_of(apart), Not(HasSubstr("low_bandwidth")));
  EXPECT_THAT(outcome_of(slowed_by(apart, 1.5)), fails_with("each of 2 NVLink domains"));

  const auto fallen =
      saying(logged(4, 4, 165, "NVIDIA GB300"),
             {"comm 0x1 rank 0 nRanks 16 nNodes 4 localRanks 4 localRank 0 MNNVL 0"});
  EXPECT_THAT(outcome_of(fallen), fails_with("rack_nvlink_unused"));
  EXPECT_THAT(outcome_of(logged(32, 4, 680, "NVIDIA GB300")), passes);
  EXPECT_THAT(outcome_of(logged(32, 4, 200, "NVIDIA GB300")), is_open);
}

TEST(Machines, ALoneGpuIsHeldToItsDataSheet) {
  const auto lone = [](double copy_GBps) {
    auto run = made_up_cluster(1, 1);
    const double time_us = transfer_us(2.0 * GiB, copy_GBps);
    run.measurements.push_back(
        {.id = {"kernels", "copy", "library", GiB}, .time_us = time_us, .rank_time_us = {time_us}});
    return run;
  };
  EXPECT_THAT(outcome_of(lone(3000)), passes);
  EXPECT_THAT(outcome_of(lone(2000)), fails_with("slow_gpu_memory"));
  EXPECT_THAT(outcome_of(lone(3000), expecting("ib-ndr")), is_open);
}

TEST(Machines, AreToldApartByTheirGpusNames) {
  for (const auto& [gpu, preset] : std::initializer_list<std::pair<const char*, std::string>>{
           {"NVIDIA H20", "h20-sxm"},
           {"NVIDIA H20-3e", "h20-sxm"},
           {"NVIDIA H200", "h200-sxm"},
           {"NVIDIA GH200 120GB", "gh200"},
           {"NVIDIA B300 SXM6 AC", "b300-sxm"},
           {"NVIDIA GB300", "gb300-nvl72"},
           {"NVIDIA H100 PCIe", "pcie-5"},
           {"NVIDIA L4", "pcie-4"},
           {"NVIDIA L40S-12Q", ""},
           {"NVIDIA A10G", ""},
           {"NVIDIA H200 NVL", "pcie-5"},
           {"NVIDIA H800 PCIe", ""},
           {"NVIDIA A100-SXM4-80GB MIG 1g.10gb", ""}}) {
    const machine::Preset* const found = machine::node_preset_of(gpu);
    EXPECT_EQ(found == nullptr ? "" : found->name, preset) << gpu;
  }
}

TEST(Expectations, CoverEveryCollective) {
  for (const std::string_view name : collective_names) {
    const Collective collective = *collective_named(name);
    const bool is_pairwise = !reduces(collective) && collective != Collective::all_gather &&
                             collective != Collective::broadcast;
    const auto inside = as_collective(logged(1, 8, name == "all_reduce" ? 478 : 355), collective);
    const auto across = as_collective(logged(4, 8, is_pairwise ? 58 : 365), collective);
    for (const auto& run : {inside, across}) {
      EXPECT_THAT(outcome_of(run, expecting("h100-sxm+ib-ndr")), passes) << name;
      EXPECT_THAT(outcome_of(slowed_by(run, 10), expecting("h100-sxm+ib-ndr")),
                  fails_with("low_bandwidth"))
          << name;
    }
  }
}

TEST(Expectations, SayWhichFactIsMissing) {
  const auto run = logged(4, 8, 365);
  EXPECT_THAT(outcome_of(run), HasSubstr("Give --adapters and --adapter-rate-Gbps"));
  const auto listed = saying(run, {"NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]"});
  EXPECT_THAT(outcome_of(listed), HasSubstr("Give --adapter-rate-Gbps"));
  EXPECT_THAT(outcome_of(slowed_by(listed, 4), {.stated = {.adapter_rate_Gbps = 400}}), passes);
  EXPECT_THAT(outcome_of(slowed_by(run, 4), {.stated = {.adapter_rate_Gbps = 400}}),
              fails_with("8 ports of 400"));
  EXPECT_THAT(outcome_of(logged(1, 8, 478, "")), HasSubstr("--expect h100-sxm"));
}

TEST(Expectations, AHealthyNodeDoesNotPassANetworkThatWasNotJudged) {
  const std::vector runs{logged(1, 8, 478), logged(4, 8, 365)};
  EXPECT_THAT(outcome_of(runs), is_open);
  EXPECT_THAT(outcome_of(runs, expecting("h100-sxm+ib-ndr")), passes);
}

TEST(Expectations, AllowForRanksWhoseHostsAreNotListed) {
  const auto table_only = [](double GBps) {
    auto run = logged(2, 1, GBps);
    run.placement.clear();
    return run;
  };
  EXPECT_THAT(outcome_of(table_only(46), expecting("h100-sxm+ib-ndr")),
              testing::AllOf(is_open, HasSubstr("list of devices")));
  EXPECT_THAT(outcome_of(table_only(3), expecting("h100-sxm+ib-ndr")), fails_with("low_bandwidth"));
  EXPECT_THAT(outcome_of(table_only(46), expecting("h100-sxm")), fails_with("low_bandwidth"));
}

TEST(Expectations, FollowTheStatedAdapters) {
  const std::string a100 = "NVIDIA A100-SXM4-40GB";
  for (const auto& [run, standard] : std::vector<std::pair<ringside::Run, Standard>>{
           {logged(3, 8, 46), expecting("auto", {1, 400})},
           {logged(3, 8, 189, a100), expecting("auto", {16, 100})},
           {logged(3, 8, 96, a100), expecting("a100-sxm+ib-hdr", {4})}}) {
    EXPECT_THAT(outcome_of(run, standard), passes);
    EXPECT_THAT(outcome_of(slowed_by(run, 1.3), standard), fails_with("low_bandwidth"));
  }
}

TEST(Expectations, TakeTheFabricAndNvlsFromTheLog) {
  EXPECT_THAT(outcome_of(saying(logged(2, 8, 43, "A100-SXM4-40GB"),
                                {"NET/OFI Running on P4d platform, Setting NCCL_TOPO_FILE"})),
              passes);
  const std::string efa = "NET/OFI Selected Provider is efa (found 32 nics)";
  EXPECT_THAT(outcome_of(saying(logged(4, 8, 360), {efa})), passes);
  EXPECT_THAT(outcome_of(saying(logged(4, 8, 260), {efa})), fails_with("efa-v2"));

  const auto ring = saying(logged(1, 8, 365), {"NVLS multicast support is not available on dev 0"});
  EXPECT_THAT(outcome_of(ring), passes);
  EXPECT_THAT(finding_coded(judge::judge({&ring, 1}), "nvls_not_used").message,
              HasSubstr("is not available on dev 0"));
}

/// Each sweep of sweeps.csv as a run of its own, by the start of its rows.
std::map<std::string, Run> sweeps_in(const std::string& csv) {
  std::map<std::string, Run> runs;
  for (const std::string_view line : split(csv, '\n')) {
    const auto cells = split(trim(line), ',');
    const auto ranks = cells.size() == 6 ? parse_number<int>(cells[2]) : std::nullopt;
    if (!ranks) continue;
    const std::string name = fmt::format("{} {} {} {}", cells[0], cells[1], cells[2], cells[3]);
    if (!runs.contains(name)) runs[name] = made_up_cluster(1, *ranks, std::string(cells[0]));
    runs[name].measurements.push_back({.id = {"collectives", std::string(cells[3]), "nccl",
                                              *parse_number<std::uint64_t>(cells[4]), "half"},
                                       .time_us = *parse_number<double>(cells[5])});
  }
  return runs;
}

TEST(RealSweeps, PassUnaskedAndFailWhenSlowedByAQuarter) {
  const auto runs = sweeps_in(read_file(source_path("../shared/machines/sweeps.csv")));
  if (runs.empty()) GTEST_SKIP() << "it needs ../shared/machines/sweeps.csv";
  int nvlink_sweeps = 0;
  int whole_nodes = 0;
  int failing_when_slowed = 0;
  for (const auto& [name, run] : runs) {
    const machine::Preset* const node = machine::node_preset_of(run.placement[0].gpu_name);
    ASSERT_NE(node, nullptr) << name;
    if (node->is_cards) {
      EXPECT_THAT(outcome_of(run), Not(testing::StartsWith("fail"))) << name;
      continue;
    }
    ++nvlink_sweeps;
    EXPECT_THAT(outcome_of(run), passes) << name;
    const std::string slowed = outcome_of(slowed_by(run, 1.25));
    failing_when_slowed += slowed.starts_with("fail") ? 1 : 0;
    if (run.ranks != node->gpus_per_node) continue;
    ++whole_nodes;
    EXPECT_THAT(slowed, fails_with("low_bandwidth")) << name;
  }
  fmt::print("{} sweeps on NVLink, {} of them on whole nodes; {} fail when slowed\n", nvlink_sweeps,
             whole_nodes, failing_when_slowed);
}

}  // namespace
}  // namespace ringside::test
