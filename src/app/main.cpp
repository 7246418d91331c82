#include <fmt/core.h>

#include "app/command_line.hpp"
#include "core/text.hpp"

int main(int argc, char** argv) {
  using namespace ringside;
  try {
    const auto command = parse_command_line({argv + 1, argv + argc});
    return command ? static_cast<int>(command->execute()) : 0;
  } catch (const Error& error) {
    fmt::print(stderr, "ringside: {}\n", printable(error.what()));
    return static_cast<int>(error.status());
  }
}
