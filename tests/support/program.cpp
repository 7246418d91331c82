#include "support/program.hpp"

#include <sys/wait.h>

#include <cstdlib>

#include "core/text.hpp"
#include "support/scratch.hpp"

namespace ringside::test {

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\n--- out\n"
                << outcome.out << "--- err\n"
                << outcome.err;
}

std::string build_path(const std::string& relative) { return RINGSIDE_BUILD_DIR "/" + relative; }
std::string source_path(const std::string& relative) { return RINGSIDE_SOURCE_DIR "/" + relative; }

Outcome run_shell(const std::string& line) {
  const Scratch scratch;
  const std::string whole = command_line({"bash", "-c", line}) + " </dev/null >" +
                            shell_word(scratch.path("out")) + " 2>" +
                            shell_word(scratch.path("err"));
  const int status = std::system(whole.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(scratch.path("out")), read_file(scratch.path("err"))};
}

std::string command_line(const std::vector<std::string>& words) {
  std::vector<std::string> escaped;
  escaped.reserve(words.size());
  for (const std::string& word : words) escaped.push_back(shell_word(word));
  return join(escaped, " ");
}

std::string launch_of(int ranks) {
  return command_line({source_path("tests/support/launch"), std::to_string(ranks)});
}

std::string preloading(const std::string& tool) {
  // AddressSanitizer otherwise insists on being the first library.
  return "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" +
         shell_word(build_path("tests/tools/" + tool + "/lib" + tool + ".so"));
}

Outcome run_ringside(const std::vector<std::string>& arguments) {
  return run_shell(shell_word(build_path("ringside")) + " " + command_line(arguments));
}

Outcome run_ringside_on(int ranks, const std::vector<std::string>& arguments) {
  return run_shell(launch_of(ranks) + ' ' + command_line({build_path("ringside")}) + " " +
                   command_line(arguments));
}

int occurrences(const std::string& text, const std::string& needle) {
  int count = 0;
  for (auto at = text.find(needle); at != std::string::npos; at = text.find(needle, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace ringside::test
