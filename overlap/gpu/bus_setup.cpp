#include "overlap/gpu/bus_setup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "core/units.hpp"

namespace ringside::overlap {
namespace {

constexpr const char* binding_key = "copy_binding";

/// "32.0 GT/s PCIe x16".
std::string pcie_link(const std::string& pci_bus_id) {
  const auto read = [&](const char* file) {
    std::ifstream stream(fmt::format("/sys/bus/pci/devices/{}/{}", pci_bus_id, file));
    std::string line;
    std::getline(stream, line);
    return line;
  };
  const std::string speed = read("current_link_speed");
  const std::string width = read("current_link_width");
  return speed.empty() || width.empty() ? "unknown" : fmt::format("{} x{}", speed, width);
}

void require_memory(std::uint64_t bytes, std::uint64_t allowed_bytes, const char* where) {
  if (bytes <= allowed_bytes) return;
  throw CaseUnavailable(fmt::format("needs {} of {} memory, and a rank may use {}",
                                    format_bytes(bytes), where, format_bytes(allowed_bytes)));
}

}  // namespace

BusSetup::BusSetup(const Job& job, std::uint64_t host_bytes, std::uint64_t device_bytes)
    : job_(&job), binding_(HostTopology::shared(), job.device().pci_bus_id) {
  require_memory(host_bytes, job.host_memory_bytes(), "host");
  require_memory(device_bytes, job.memory_bytes(), "GPU");
}

void BusSetup::describe(Measurement& measurement) const {
  const TextByName found{
      {"copy_numa_node", binding_.node() ? std::to_string(*binding_.node()) : "unknown"},
      {binding_key, binding_.outcome()},
      {"copy_engines", std::to_string(job_->device().copy_engines)},
      {"copy_pcie_link", pcie_link(job_->device().pci_bus_id)}};
  measurement.notes.insert(found.begin(), found.end());

  bool is_recorded = false;
  job_->record([&](const Run& run) {
    is_recorded = std::ranges::find(run.facts, binding_key, &Fact::key) != run.facts.end();
  });
  if (job_->world().broadcast(is_recorded)) return;
  std::vector<Fact> facts;
  for (const auto& [key, value] : found) {
    facts.push_back({job_->place().host, fmt::format("rank{}", job_->rank()), key, value});
  }
  job_->record_facts(facts);
}

}  // namespace ringside::overlap
