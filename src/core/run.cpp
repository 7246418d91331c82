#include "core/run.hpp"

#include <algorithm>
#include <unordered_set>

namespace ringside {

std::vector<std::string> Run::hosts() const {
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  for (const RankPlace& place : placement) {
    if (seen.insert(place.host).second) names.push_back(place.host);
  }
  return names;
}

bool Run::has_wrong_data() const {
  const auto is_wrong = [](const Measurement& measured) { return measured.wrong.value_or(0) > 0; };
  return std::any_of(measurements.begin(), measurements.end(), is_wrong) ||
         std::any_of(references.begin(), references.end(), is_wrong) ||
         std::any_of(findings.begin(), findings.end(),
                     [](const Finding& finding) { return finding.code == "wrong_data"; });
}

std::optional<std::string> Run::interconnect_caveat() const {
  if (shared_gpu) return "Ranks shared a GPU: no interconnect was measured.";
  if (ranks == 1) return "One rank: no link was tested.";
  return std::nullopt;
}

}  // namespace ringside
