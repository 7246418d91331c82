#include "overlap/copy_cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "harness/bench.hpp"

namespace ringside::overlap {
namespace {

constexpr std::array directions{Direction::to_device, Direction::to_host, Direction::both};

CaseId id_of(const CopySpec& spec) {
  constexpr std::array names{"copy_h2d", "copy_d2h", "copy_duplex"};
  CaseId id{.family = "overlap",
            .name = names.at(static_cast<std::size_t>(spec.direction)),
            .impl = spec.memory == HostMemory::pinned ? "pinned" : "pageable",
            .bytes = spec.bytes,
            .parameters = {{"gpu", spec.local_rank ? std::to_string(*spec.local_rank) : "all"}}};
  if (spec.pieces > 1) id.parameters["pieces"] = std::to_string(spec.pieces);
  return id;
}

/// Two pageable copies at once need a second thread, whose start would swamp a small one.
bool is_measurable(const CopySpec& spec) {
  return spec.memory == HostMemory::pinned || spec.direction != Direction::both ||
         spec.bytes >= MiB;
}

/// The rate of a large pinned copy by one GPU, with the bus to itself. All GPUs together can go no
/// faster than the slowest, and one GPU is held against the fastest of its host.
double alone_GBps(Bench& bench, const CopySpec& spec) {
  const int last = std::ranges::max(bench.job().placement(), {}, &RankPlace::local_rank).local_rank;
  std::vector<double> rates_GBps;
  for (int gpu = 0; gpu <= last; ++gpu) {
    const CopySpec alone{spec.direction, HostMemory::pinned, ceiling_copy_bytes, gpu};
    rates_GBps.push_back(bench.reference(copy_case(alone)).algbw_GBps.value());
  }
  return spec.local_rank ? std::ranges::max(rates_GBps) : std::ranges::min(rates_GBps);
}

void judge_copy(Bench& bench, CopySpec spec, Measurement& measurement) {
  const double ceiling_GBps = alone_GBps(bench, spec);
  measurement.bound_us = transfer_us(measurement.metrics.at(metric::bytes_moved), ceiling_GBps);
  measurement.metrics["alone_GBps"] = ceiling_GBps;
  measurement.notes[note::bound] = fmt::format(
      "a large pinned copy with one GPU at a time, {} GB/s", format_figure(ceiling_GBps));
  spec.bytes = latency_copy_bytes;
  if (is_measurable(spec)) {
    measurement.metrics["latency_us"] = bench.reference(copy_case(spec)).time_us;
  }
}

std::vector<std::uint64_t> sizes_for(Suite suite, HostMemory memory) {
  const std::uint64_t largest = memory == HostMemory::pinned ? ceiling_copy_bytes : 64 * MiB;
  if (suite == Suite::quick) return {largest};
  if (suite == Suite::standard) return {4 * KiB, 64 * KiB, MiB, 16 * MiB, largest};
  std::vector<std::uint64_t> sizes{latency_copy_bytes};
  for (std::uint64_t bytes = KiB; bytes <= 8 * largest; bytes *= 2) sizes.push_back(bytes);
  return sizes;
}

}  // namespace

Case copy_case(const CopySpec& spec) {
  return {.id = id_of(spec),
          .make = [spec](Job& job) { return make_copy(job, spec); },
          .judge = [spec](Bench& bench,
                          Measurement& measurement) { judge_copy(bench, spec, measurement); }};
}

std::vector<Case> copy_cases(const CasePlan& plan) {
  std::vector<Case> cases;
  for (const Direction direction : directions) {
    for (const HostMemory memory : {HostMemory::pinned, HostMemory::pageable}) {
      if (plan.backend != Backend::cuda) {
        const CaseId id = id_of({direction, memory});
        cases.push_back(gpu_only_case(id.family, id.name, id.impl));
        continue;
      }
      if (memory == HostMemory::pinned && plan.ranks_per_host > 1 && plan.suite != Suite::quick) {
        for (int gpu = 0; gpu < plan.ranks_per_host; ++gpu) {
          cases.push_back(copy_case({direction, memory, ceiling_copy_bytes, gpu}));
        }
      }
      for (const std::uint64_t bytes : sizes_for(plan.suite, memory)) {
        const CopySpec spec{direction, memory, bytes};
        if (is_measurable(spec)) cases.push_back(copy_case(spec));
      }
    }
  }
  return cases;
}

}  // namespace ringside::overlap
