#pragma once

#include <vector>

#include "harness/case.hpp"

namespace ringside::probes {

/// The single-GPU probes. On the host back end only the library's copy runs, and one skipped case
/// stands for each name and impl of the rest.
std::vector<Case> all_cases(const CasePlan& plan);

/// The ceilings that tell a slow GPU from its peers: memory, tensor cores and launches. None on
/// the host back end.
std::vector<Case> health_cases(const CasePlan& plan);

}  // namespace ringside::probes
