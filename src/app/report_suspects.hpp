#pragma once

#include <vector>

#include "diagnosis/diagnosis.hpp"
#include "results/report/content.hpp"

namespace ringside {

/// For each suspect of `run`, the parts that show its fault, and healthy ones like them.
std::vector<report::Reproduction> reproductions_of(const Run& run,
                                                   const std::vector<Suspect>& suspects);

/// The same for each adapter that an inspection failed. Its partners may come from any file.
std::vector<report::Reproduction> port_reproductions(const std::vector<report::ResultFile>& files);

}  // namespace ringside
