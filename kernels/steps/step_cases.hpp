#pragma once

#include <cstddef>
#include <vector>

#include "harness/case.hpp"
#include "kernels/steps/step_spec.hpp"

namespace ringside::steps {

/// The lengths of the 148 tensors of GPT-2 with 124 million parameters.
std::vector<std::size_t> gpt2_tensors();

/// A step as a case. With `times_each_kernel`, judging an unfused one also measures its kernels
/// one by one, to show that the fused form's gain is not won against slow ones.
Case step_case(const StepSpec& spec, bool times_each_kernel = false);

/// The fused and unfused steps of the family `kernels`.
std::vector<Case> step_cases(const CasePlan& plan);

}  // namespace ringside::steps
