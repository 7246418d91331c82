#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace ringside::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A path in the build folder, such as "ringside".
std::string build_path(const std::string& relative);
/// A path in the checkout, such as "tests/data/format_1.h5".
std::string source_path(const std::string& relative);

/// Runs a line of bash, with nothing on its standard input.
Outcome run_shell(const std::string& line);
/// The words, quoted for run_shell.
std::string command_line(const std::vector<std::string>& words);

/// The start of a line that runs a program on local ranks.
std::string launch_of(int ranks);

/// The variables, for a line of bash, that preload a library of tests/tools.
std::string preloading(const std::string& tool);

/// Runs the built program alone.
Outcome run_ringside(const std::vector<std::string>& arguments);
/// Runs the built program under mpirun.
Outcome run_ringside_on(int ranks, const std::vector<std::string>& arguments);

/// How often `needle` occurs in `text`.
int occurrences(const std::string& text, const std::string& needle);

}  // namespace ringside::test
