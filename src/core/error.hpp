#pragma once

#include <stdexcept>
#include <string>

namespace ringside {

/// The program's exit statuses. Scripts depend on the numbers.
enum class ExitStatus {
  fine = 0,
  verdict_failed = 1,
  bad_input = 2,
  wrong_data = 3,
  stalled = 4,
  cannot_run = 5,
};

/// A failure that the user can act on. The message is one line, and names the cause.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ExitStatus status() const noexcept { return status_; }

 private:
  ExitStatus status_;
};

/// A flag, size, path or file is at fault.
struct InputError : Error {
  explicit InputError(const std::string& message) : Error(ExitStatus::bad_input, message) {}
};

/// The machine, its libraries or the launch cannot run what was asked.
struct SetupError : Error {
  explicit SetupError(const std::string& message) : Error(ExitStatus::cannot_run, message) {}
};

}  // namespace ringside
