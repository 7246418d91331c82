#pragma once

#include <string>

#include "results/import/log_text.hpp"
#include "results/import/printed_run.hpp"

namespace ringside::logs {

/// If a report of nccl-tests' -J starts in `line`, the line ahead in `text`, reads as much of it
/// as is whole, moves past that and gives true.
bool read_json_report(std::string_view line, LogText& text, Printout& printout,
                      const std::string& source);

}  // namespace ringside::logs
