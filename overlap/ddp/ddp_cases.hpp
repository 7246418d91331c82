#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/case.hpp"
#include "overlap/ddp/ddp_step.hpp"

namespace ringside::overlap {

/// What is left empty, the suite chooses.
struct DdpChoices {
  std::optional<Model> model;
  std::optional<int> tokens;
  std::vector<std::uint64_t> bucket_bytes;
  std::string collective;
};

Case ddp_case(const DdpSpec& spec, const DdpParts& parts);

std::vector<Case> ddp_cases(const CasePlan& plan, const DdpChoices& choices, const DdpParts& parts);

}  // namespace ringside::overlap
