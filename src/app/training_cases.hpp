#pragma once

#include <vector>

#include "app/command_line.hpp"
#include "harness/case.hpp"
#include "harness/collective_engine.hpp"

namespace ringside {

/// The flags of `run` that shape the fused steps, the pipelines and the data-parallel step.
struct TrainingOptions {
  void declare(Flags& /*flags*/) {}
};

/// The fused steps of `kernels`, and the family `overlap`, joined to each other and to `engines`.
inline std::vector<Case> training_cases(const CasePlan& /*plan*/,
                                        const TrainingOptions& /*options*/,
                                        const EngineFactory& /*engines*/) {
  return {};
}

}  // namespace ringside
