#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/case.hpp"

namespace ringside::overlap {

/// What is left empty, the suite chooses. If any list is given, every combination is measured.
struct PipelineChoices {
  std::optional<std::uint64_t> bytes;
  std::vector<int> chunks;
  std::vector<int> streams;
  std::vector<double> compute_ratios;
};

std::vector<Case> pipeline_cases(const CasePlan& plan, const PipelineChoices& choices);

}  // namespace ringside::overlap
