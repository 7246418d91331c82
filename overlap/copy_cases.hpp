#pragma once

#include <vector>

#include "core/units.hpp"
#include "harness/case.hpp"
#include "overlap/transfers.hpp"

namespace ringside::overlap {

/// A copy this large takes the bus's time alone, and one this small its latency alone.
inline constexpr std::uint64_t ceiling_copy_bytes = 128 * MiB;
inline constexpr std::uint64_t latency_copy_bytes = 8;

Case copy_case(const CopySpec& spec);

/// copy_h2d, copy_d2h and copy_duplex.
std::vector<Case> copy_cases(const CasePlan& plan);

}  // namespace ringside::overlap
