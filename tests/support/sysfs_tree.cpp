#include "support/sysfs_tree.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace ringside::test {
namespace {

/// Switch 0 has the buses 10 to 14, switch 1 has 20 to 24, and so on.
std::string pci_folder(int index, int bus, int device = 0) {
  return fmt::format("0000:{:x}{}:{:02}.0/", index + 1, bus, device);
}

std::string root_port(int index) {
  return fmt::format("devices/pci0000:{:x}0/{}", index + 1, pci_folder(index, 0, 1));
}

std::filesystem::path without_slash(const std::string& folder) {
  return std::filesystem::path(folder).parent_path();
}

void link_folder(const std::filesystem::path& link, const std::filesystem::path& target) {
  std::filesystem::create_directories(link.parent_path());
  std::filesystem::create_directory_symlink(target.lexically_relative(link.parent_path()), link);
}

}  // namespace

std::string SysfsTree::switch_pci(int index) { return root_port(index) + pci_folder(index, 1); }

std::string SysfsTree::gpu_pci(int index) {
  return switch_pci(index) + pci_folder(index, 2) + pci_folder(index, 3);
}

std::string SysfsTree::adapter_pci(int index) {
  return switch_pci(index) + pci_folder(index, 2, 1) + pci_folder(index, 4);
}

std::string SysfsTree::adapter(int index) {
  return fmt::format("{}infiniband/mlx5_{}/", adapter_pci(index), index);
}

SysfsTree::SysfsTree(int switches, bool with_gpus) {
  set("class/dmi/id/product_serial", "TEST0001");
  set("module/nvidia_peermem/initstate", "live");
  set("dmesg", "[    0.000000] Linux version 6.1.0");
  for (int index = 0; index < switches; ++index) {
    for (const std::string& bridge :
         {root_port(index), switch_pci(index), switch_pci(index) + pci_folder(index, 2),
          switch_pci(index) + pci_folder(index, 2, 1)}) {
      add_pci(bridge, "0x1000", "0x060400", index);
    }
    if (with_gpus) add_pci(gpu_pci(index), "0x10de", "0x030200", index);
    add_adapter(index);
  }
}

void SysfsTree::set(const std::string& path, const std::string& value) const {
  scratch_.write("sys/" + path, value + '\n');
}

void SysfsTree::remove(const std::string& path) const {
  std::filesystem::remove_all(scratch_.path("sys/" + path));
}

void SysfsTree::add_pci(const std::string& path, const char* vendor, const char* kind,
                        int index) const {
  set(path + "vendor", vendor);
  set(path + "class", kind);
  set(path + "numa_node", index < 4 ? "0" : "1");
  set(path + "local_cpulist", index < 4 ? "0-55" : "56-111");
  for (const char* limit : {"current", "max"}) {
    set(path + limit + "_link_speed", "32.0 GT/s PCIe");
    set(path + limit + "_link_width", "16");
  }
  link_folder((root() + "/bus/pci/devices") / without_slash(path).filename(),
              root() / without_slash(path));
}

void SysfsTree::add_adapter(int index) const {
  add_pci(adapter_pci(index), "0x15b3", "0x020700", index);
  set(adapter(index) + "node_type", "1: CA");
  set(adapter(index) + "node_guid", fmt::format("0002:c903:0000:{:04x}", index));
  set(adapter(index) + "fw_ver", "28.39.1002");
  set(adapter(index) + "board_id", "MT_0000000838");
  set(port(index) + "state", "4: ACTIVE");
  set(port(index) + "phys_state", "5: LinkUp");
  set(port(index) + "rate", "400 Gb/sec (4X NDR)");
  set(port(index) + "link_layer", "InfiniBand");
  for (const char* counter :
       {"symbol_error", "port_rcv_errors", "link_error_recovery", "link_downed",
        "local_link_integrity_errors", "excessive_buffer_overrun_errors", "port_xmit_wait"}) {
    set(port(index) + "counters/" + counter, "0");
  }
  const std::filesystem::path folder = root() / without_slash(adapter(index));
  link_folder(folder / "device", root() / without_slash(adapter_pci(index)));
  link_folder((root() + "/class/infiniband") / folder.filename(), folder);
}

}  // namespace ringside::test
