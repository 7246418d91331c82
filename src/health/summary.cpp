#include "health/summary.hpp"

#include <fmt/core.h>

#include <map>

#include "core/host_list.hpp"
#include "core/text.hpp"
#include "core/text_table.hpp"
#include "health/fact_keys.hpp"
#include "health/inventory.hpp"

namespace ringside {
namespace {

/// "7 x 400 Gb/s, 1 x DOWN".
std::string tally(const std::vector<Part>& parts, std::string (*describe)(const Part&)) {
  std::map<std::string, int> counts;
  for (const Part& part : parts) ++counts[describe(part)];
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [kind, count] : counts) pieces.push_back(fmt::format("{} x {}", count, kind));
  return pieces.empty() ? "-" : join(pieces, ", ");
}

std::string describe_gpu(const Part& gpu) {
  return std::string(gpu.text(fact_key::model).value_or("unknown"));
}

std::string describe_port(const Part& port) {
  const std::string_view state = *port.text(fact_key::port_state);
  if (state != "ACTIVE") return std::string(state);
  return fmt::format("{} Gb/s {}", port.text(fact_key::rate_Gbps).value_or("?"),
                     port.text(fact_key::link_layer).value_or("?"));
}

}  // namespace

std::string hosts_summary(const Run& run) {
  const Inventory inventory(run.facts);
  std::map<std::vector<std::string>, std::vector<std::string>> hosts_by_row;
  for (const HostParts& host : inventory.hosts()) {
    if (!host.self.has(fact_key::inspected_utc)) continue;
    const auto text = [&](const char* key) {
      return std::string(host.self.text(key).value_or("-"));
    };
    hosts_by_row[{tally(host.gpus, describe_gpu), tally(host.ports, describe_port),
                  text(fact_key::driver_version), text(fact_key::nccl_version),
                  text(fact_key::gpudirect_rdma)}]
        .emplace_back(host.self.host);
  }
  if (hosts_by_row.empty()) return {};
  TextTable table({{"hosts"}, {"GPUs"}, {"ports"}, {"driver"}, {"NCCL"}, {"GPUDirect RDMA"}});
  for (const auto& [cells, hosts] : hosts_by_row) {
    std::vector<std::string> row{compress_host_list(hosts)};
    row.insert(row.end(), cells.begin(), cells.end());
    table.add_row(std::move(row));
  }
  return table.render() + '\n';
}

std::string drain_reason(std::span<const Finding> findings) {
  std::string first;
  int failures = 0;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::failure) continue;
    if (failures++ == 0) first = fmt::format("ringside {}: {}", finding.code, finding.message);
  }
  return printable(failures > 1 ? fmt::format("{}; and {} more", first, failures - 1) : first);
}

}  // namespace ringside
