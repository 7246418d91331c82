#pragma once

#include <vector>

#include "core/run.hpp"

namespace ringside::test {

/// Two runs: one with every field set, and one with all unknown. tests/data/format_1.h5 holds
/// them, so they must never change.
std::vector<Run> format_1_runs();

}  // namespace ringside::test
