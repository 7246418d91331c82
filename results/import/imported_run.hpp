#pragma once

#include <functional>

#include "core/run.hpp"
#include "results/import/identity.hpp"

namespace ringside::logs {

/// All of the run but its measurements, with a finding for whatever is wrong or unknown.
Run describe_run(const PrintedRun& printed, const Identity& identity, const Supplied& supplied);

/// Gives one measurement for each half of each row.
void give_measurements(const PrintedRun& printed, const Identity& identity,
                       const std::function<void(const Measurement&)>& take);

}  // namespace ringside::logs
