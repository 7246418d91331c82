#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace ringside {

/// In rising order of weight.
enum class Severity { info, not_checked, warning, failure };

/// `unknown` means that nothing could be judged. It is never a pass.
enum class Verdict { pass, fail, unknown };

struct Finding {
  std::string code;  ///< Stable, in snake_case, and listed in docs/findings.
  Severity severity = Severity::info;
  std::string message;  ///< What was expected and what was seen.
  std::string advice;   ///< What to look at first, or the fix.
  std::vector<std::string> hosts;
  std::string subject;  ///< The GPU, adapter, switch or case, if it is about one.
  std::optional<double> expected;
  std::optional<double> seen;
  std::string unit;  ///< Of `expected` and `seen`.

  bool operator==(const Finding&) const = default;
};

struct Judgement {
  Verdict verdict = Verdict::unknown;
  std::vector<Finding> findings;
};

std::string_view name_of(Severity severity);
std::string_view name_of(Verdict verdict);
ExitStatus exit_status_of(Verdict verdict);
bool any_failure(std::span<const Finding> findings);

inline constexpr const char* no_expectation_code = "no_expectation";

/// The weightiest first, but `no_expectation` leads.
void order_by_weight(std::vector<Finding>& findings);

}  // namespace ringside
