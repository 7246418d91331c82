#include "overlap/ddp/ddp_cases.hpp"

#include <algorithm>
#include <set>

#include "core/units.hpp"
#include "harness/bench.hpp"

namespace ringside::overlap {
namespace {

std::string impl_of(const DdpSpec& spec) {
  const std::string prefix = spec.is_sharded ? "sharded_" : "";
  if (!spec.communicates) return prefix + "compute_alone";
  if (!spec.computes) return prefix + "communication_alone";
  if (spec.is_sharded) return "sharded";
  return spec.overlaps ? "overlapped" : "serial";
}

CaseId id_of(const DdpSpec& spec) {
  CaseId id{
      .family = "overlap",
      .name = "ddp_step",
      .impl = impl_of(spec),
      .bytes = spec.model.parameters() * sizeof(float),
      .dtype = "float",
      .parameters = {{"model", spec.model.name}, {"tokens", std::to_string(spec.model.tokens)}}};
  if (spec.communicates) id.parameters["collective"] = spec.collective;
  if (spec.communicates || spec.is_sharded) {
    id.parameters["bucket_bytes"] = std::to_string(spec.bucket_bytes);
  }
  return id;
}

void judge_step(Bench& bench, const DdpSpec& spec, const DdpParts& parts, Measurement& step) {
  const auto without = [&](std::initializer_list<bool DdpSpec::*> features) -> const Measurement& {
    DdpSpec other = spec;
    for (const auto feature : features) other.*feature = false;
    return bench.reference(ddp_case(other, parts));
  };
  const Measurement& compute = without({&DdpSpec::communicates});
  auto& metrics = step.metrics;
  metrics["compute_us"] = compute.time_us;
  if (bench.job().ranks() == 1) {
    step.bound_us = compute.time_us;
    step.notes[note::bound] = "its compute alone: one rank has nothing to communicate";
    return;
  }

  const Measurement& communication = without({&DdpSpec::computes});
  step.bound_us = spec.overlaps ? std::max(compute.time_us, communication.time_us)
                                : compute.time_us + communication.time_us;
  step.notes[note::bound] = spec.overlaps ? "the longer of its compute and its communication, alone"
                                          : "its compute and then its communication, alone";
  const double exposed_us = std::max(0.0, step.time_us - compute.time_us);
  metrics["communication_us"] = communication.time_us;
  metrics["exposed_us"] = exposed_us;
  metrics["hidden_share"] = std::max(0.0, 1 - exposed_us / communication.time_us);
  metrics["compute_slowdown"] =
      metrics.at(backward_busy_metric) / compute.metrics.at(backward_busy_metric);
  metrics["communication_slowdown"] =
      metrics.at(communication_busy_metric) / communication.metrics.at(communication_busy_metric);
  if (!spec.overlaps) return;
  step.notes[note::baseline] = "serial";
  metrics[metric::speedup] =
      without({&DdpSpec::overlaps, &DdpSpec::is_sharded}).time_us / step.time_us;
}

std::vector<Model> models_for(const CasePlan& plan, const DdpChoices& choices) {
  const bool on_gpu = plan.backend == Backend::cuda;
  std::vector<Model> models{choices.model.value_or(preset_model(on_gpu ? "gpt2" : "small"))};
  if (!choices.model && on_gpu && plan.suite != Suite::quick) {
    models.push_back(preset_model("7b-layer"));
  }
  for (Model& model : models) model.tokens = choices.tokens ? *choices.tokens : model.tokens;
  return models;
}

std::vector<std::string> collectives_for(const CasePlan& plan, const DdpChoices& choices) {
  if (!choices.collective.empty()) return {choices.collective};
  if (plan.backend != Backend::cuda || plan.ranks == 1) return {"ring"};
  if (plan.suite == Suite::quick) return {"nccl"};
  return {"nccl", "ring"};
}

/// PyTorch's 25 MiB, unless the model is too small to fill four such buckets.
std::uint64_t usual_bucket_bytes(const Model& model) {
  return model.parameters() * sizeof(float) >= 100 * MiB ? 25 * MiB : 200 * KiB;
}

/// The other sizes, at which only the overlapped step is measured.
std::vector<std::uint64_t> swept_bucket_bytes(const CasePlan& plan, std::uint64_t usual) {
  if (plan.suite == Suite::quick || plan.ranks == 1) return {};
  const std::vector<std::uint64_t> twenty_fifths =
      plan.suite == Suite::full ? std::vector<std::uint64_t>{1, 5, 10, 50, 100, 200}
                                : std::vector<std::uint64_t>{5, 100};
  std::vector<std::uint64_t> sizes;
  sizes.reserve(twenty_fifths.size());
  for (const std::uint64_t parts : twenty_fifths) sizes.push_back(usual / 25 * parts);
  return sizes;
}

}  // namespace

Case ddp_case(const DdpSpec& spec, const DdpParts& parts) {
  return {.id = id_of(spec),
          .make = [spec, parts](Job& job) { return make_ddp_step(job, spec, parts); },
          .judge = [spec, parts](
                       Bench& bench,
                       Measurement& measurement) { judge_step(bench, spec, parts, measurement); }};
}

std::vector<Case> ddp_cases(const CasePlan& plan, const DdpChoices& choices,
                            const DdpParts& parts) {
  std::vector<Case> cases;
  std::set<CaseId> listed;
  const auto add = [&](const DdpSpec& spec) {
    if (listed.insert(id_of(spec)).second) cases.push_back(ddp_case(spec, parts));
  };
  for (const Model& model : models_for(plan, choices)) {
    const bool is_chosen = !choices.bucket_bytes.empty();
    const std::uint64_t usual = usual_bucket_bytes(model);
    for (const std::string& collective : collectives_for(plan, choices)) {
      for (const std::uint64_t bytes : is_chosen ? choices.bucket_bytes : std::vector{usual}) {
        add({model, bytes, collective, false});
        add({model, bytes, collective});
        add({model, bytes, collective, true, true});
      }
      if (is_chosen) continue;
      for (const std::uint64_t bytes : swept_bucket_bytes(plan, usual)) {
        add({model, bytes, collective});
      }
    }
  }
  return cases;
}

}  // namespace ringside::overlap
