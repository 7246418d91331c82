#pragma once

#include "harness/workload.hpp"

namespace ringside {

/// Sets the rates and metrics that follow from the measurement's time and `cost`.
void derive_rates(const Cost& cost, Measurement& measurement);

}  // namespace ringside
