#pragma once

#include <vector>

#include "app/diagnosis_options.hpp"
#include "results/report/content.hpp"

namespace ringside {

struct ReportVerdict {
  std::vector<report::Ruling> rulings;
  std::vector<report::Reproduction> reproductions;
};

/// Judges each file as its own command would: `doctor`, `soak`, `diagnose`, or else `check`.
ReportVerdict judge_files(const std::vector<report::ResultFile>& files,
                          const DiagnosisOptions& options);

}  // namespace ringside
