#include "kernels/steps/step_cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/text.hpp"
#include "core/units.hpp"
#include "harness/copy_ceiling.hpp"
#include "harness/host_machine.hpp"

namespace ringside::steps {
namespace {

constexpr std::array step_names{
    "adamw", "sgd", "clip_adamw", "bias_gelu_dropout", "bias_gelu_dropout_backward", "train_step"};

/// The most that any step allocates for each element: train_step, unfused.
constexpr std::size_t most_bytes_per_element = 24;

bool is_optimizer(Step step) { return step <= Step::clip_adamw; }

std::size_t elements_of(const StepSpec& spec) {
  return std::accumulate(spec.tensors.begin(), spec.tensors.end(), spec.rows * spec.columns);
}

CaseId id_of(const StepSpec& spec) {
  const bool is_float = is_optimizer(spec.step) && !spec.mixed;
  CaseId id{.family = "kernels",
            .name = step_names.at(static_cast<std::size_t>(spec.step)),
            .impl = spec.fused ? "fused" : "unfused",
            .bytes = elements_of(spec) * (is_float ? sizeof(float) : sizeof(Bf16)),
            .dtype = is_float ? "float" : "bfloat16"};
  TextByName& parameters = id.parameters;
  if (spec.tensors.size() > 1) parameters["tensors"] = std::to_string(spec.tensors.size());
  if (spec.rows > 0) parameters["shape"] = fmt::format("{}x{}", spec.rows, spec.columns);
  if (spec.launch != Launch::queued) {
    parameters["launch"] = spec.launch == Launch::graph ? "graph" : "calls";
  }
  if (!spec.timed_kernel.empty()) parameters["kernel"] = spec.timed_kernel;
  return id;
}

void bound_step(Bench& bench, Measurement& measurement) {
  const Job& job = bench.job();
  const std::uint64_t cache_bytes =
      job.backend() == Backend::cuda ? job.device().l2_bytes : last_level_cache_bytes();
  if (measurement.id.bytes >= 2 * cache_bytes) {
    bound_by_memory(bench, measurement);
    return;
  }
  const double ceiling_GBps = copy_ceiling_GBps(bench);
  measurement.bound_us = transfer_us(measurement.metrics.at(input_bytes_metric), ceiling_GBps);
  measurement.notes[note::bound] =
      fmt::format("its inputs alone at the copy bandwidth, {} GB/s: the rest may stay in cache",
                  format_figure(ceiling_GBps));
}

void compare_with_unfused(Bench& bench, StepSpec spec, Measurement& measurement) {
  spec.fused = false;
  const Measurement& unfused = bench.reference(step_case(spec));
  measurement.notes[note::baseline] = unfused.id.impl;
  measurement.metrics[metric::speedup] = unfused.time_us / measurement.time_us;
  measurement.metrics[metric::predicted_speedup] =
      unfused.metrics.at(metric::bytes_moved) / measurement.metrics.at(metric::bytes_moved);
}

void time_each_kernel(Bench& bench, StepSpec spec, Measurement& measurement) {
  const double ceiling_GBps = copy_ceiling_GBps(bench);
  std::vector<std::pair<double, std::string>> shares;
  for (const std::string_view name : split(measurement.notes.at(kernels_note), ',')) {
    spec.timed_kernel = name;
    shares.emplace_back(bench.reference(step_case(spec)).algbw_GBps.value_or(0) / ceiling_GBps,
                        name);
    measurement.metrics[spec.timed_kernel + "_efficiency"] = shares.back().first;
  }
  const auto& [share, name] = *std::ranges::min_element(shares);
  measurement.metrics["slowest_kernel_efficiency"] = share;
  measurement.notes["slowest_kernel"] = name;
}

/// A step over `elements`, a power of two: one tensor, or a matrix of at most 8192 columns.
StepSpec sized(Step step, std::size_t elements, bool mixed = false) {
  if (is_optimizer(step)) return {.step = step, .mixed = mixed, .tensors = {elements}};
  const std::size_t columns =
      std::min<std::size_t>(8192, std::size_t{1} << (std::bit_width(elements) / 2));
  return {.step = step, .rows = elements / columns, .columns = columns};
}

std::vector<StepSpec> every_step(std::size_t elements) {
  return {sized(Step::adamw, elements),     sized(Step::adamw, elements, true),
          sized(Step::sgd, elements),       sized(Step::clip_adamw, elements),
          sized(Step::forward, elements),   sized(Step::backward, elements),
          sized(Step::train_step, elements)};
}

/// The steps of the quick suite.
bool is_essential(const StepSpec& spec) {
  return !spec.mixed && spec.step != Step::sgd && spec.step != Step::backward;
}

void add_both_forms(std::vector<Case>& cases, StepSpec spec, bool times_each_kernel = false) {
  for (const bool fused : {false, true}) {
    spec.fused = fused;
    cases.push_back(step_case(spec, times_each_kernel));
  }
}

/// From sizes where launches take the time to sizes where memory does.
void add_launch_sweep(std::vector<Case>& cases, Suite suite, std::size_t most_elements) {
  const std::size_t factor = suite == Suite::full ? 4 : 16;
  for (std::size_t elements = 4096; elements <= most_elements; elements *= factor) {
    for (StepSpec& spec : every_step(elements)) {
      const bool is_main =
          spec.step == Step::train_step || (spec.step == Step::adamw && !spec.mixed);
      if (suite != Suite::full && !is_main) continue;
      for (const Launch launch : {Launch::calls, Launch::graph}) {
        spec.launch = launch;
        add_both_forms(cases, spec);
      }
    }
  }
}

std::size_t largest_elements(const CasePlan& plan) {
  // On the host the float64 reference takes far longer than the step.
  constexpr std::array<unsigned, 3> host_log2{17, 20, 23};
  const unsigned log2 =
      plan.backend == Backend::cuda ? 28 : host_log2.at(static_cast<std::size_t>(plan.suite));
  return std::clamp<std::size_t>(std::bit_floor(plan.memory_bytes / most_bytes_per_element), 4096,
                                 std::size_t{1} << log2);
}

}  // namespace

std::vector<std::size_t> gpt2_tensors() {
  constexpr std::size_t width = 768;
  std::vector<std::size_t> counts{50257 * width, 1024 * width};
  const auto add_layer_norm = [&] { counts.insert(counts.end(), {width, width}); };
  const auto add_linear = [&](std::size_t inputs, std::size_t outputs) {
    counts.insert(counts.end(), {inputs * outputs, outputs});
  };
  for (int block = 0; block < 12; ++block) {
    add_layer_norm();
    add_linear(width, 3 * width);
    add_linear(width, width);
    add_layer_norm();
    add_linear(width, 4 * width);
    add_linear(4 * width, width);
  }
  add_layer_norm();
  return counts;
}

Case step_case(const StepSpec& spec, bool times_each_kernel) {
  return {.id = id_of(spec),
          .make = [spec](Job& job) { return make_step(job, spec); },
          .judge =
              [spec, times_each_kernel](Bench& bench, Measurement& measurement) {
                bound_step(bench, measurement);
                if (spec.fused) {
                  compare_with_unfused(bench, spec, measurement);
                } else if (times_each_kernel) {
                  time_each_kernel(bench, spec, measurement);
                }
              }};
}

std::vector<Case> step_cases(const CasePlan& plan) {
  const std::size_t elements = largest_elements(plan);
  const bool is_thorough = plan.backend == Backend::cuda && plan.suite != Suite::quick;
  std::vector<Case> cases;
  for (const StepSpec& spec : every_step(elements)) {
    if (plan.suite != Suite::quick || is_essential(spec)) add_both_forms(cases, spec, is_thorough);
  }

  StepSpec gpt2{.step = Step::clip_adamw, .tensors = gpt2_tensors(), .launch = Launch::calls};
  if (is_thorough && elements_of(gpt2) <= elements) {
    add_both_forms(cases, gpt2);
    gpt2.step = Step::adamw;
    add_both_forms(cases, gpt2);
  }
  if (is_thorough) add_launch_sweep(cases, plan.suite, elements / 4);
  return cases;
}

}  // namespace ringside::steps
