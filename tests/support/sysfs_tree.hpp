#pragma once

#include <string>

#include "support/scratch.hpp"

namespace ringside::test {

/// The /sys of a healthy host, laid out as the kernel's ABI pages sysfs-class-infiniband and
/// sysfs-bus-pci describe it. Each PCIe switch holds one GPU and one 400 Gb/s adapter.
class SysfsTree {
 public:
  explicit SysfsTree(int switches = 8, bool with_gpus = true);

  [[nodiscard]] std::string root() const { return scratch_.path("sys"); }
  /// Writes `value` and a newline to a path below the root.
  void set(const std::string& path, const std::string& value) const;
  void remove(const std::string& path) const;

  // Paths below the root, with a final slash.
  static std::string adapter(int index);
  static std::string port(int index) { return adapter(index) + "ports/1/"; }
  static std::string adapter_pci(int index);
  static std::string gpu_pci(int index);
  static std::string switch_pci(int index);

 private:
  void add_pci(const std::string& path, const char* vendor, const char* kind, int index) const;
  void add_adapter(int index) const;

  Scratch scratch_;
};

}  // namespace ringside::test
