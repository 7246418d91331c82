#pragma once

#include <string>

#include "results/compare/compare.hpp"

namespace ringside {

std::string comparison_table(const Comparison& comparison);
/// For a ticket.
std::string comparison_markdown(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);
/// For CI: a regression is a failure, and what makes the verdict unknown is an error.
std::string comparison_junit(const Comparison& comparison);

}  // namespace ringside
