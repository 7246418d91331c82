#pragma once

#include <string>
#include <string_view>

namespace ringside::test {

/// A new folder, removed with all that it holds.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::string path(const std::string& name = "") const;
  /// Makes the file, and any folders above it. Gives its path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string root_;
};

/// Empty if there is no such file.
std::string read_file(const std::string& path);

}  // namespace ringside::test
