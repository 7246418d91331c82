#pragma once

#include <string>

#include "results/report/content.hpp"

namespace ringside::report {

/// One HTML file that needs no other. Every section bounds its own size, whatever the input's.
std::string render_page(const Content& content);

}  // namespace ringside::report
