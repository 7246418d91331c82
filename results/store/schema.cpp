#include "results/store/schema.hpp"

#include <initializer_list>

#include "results/store/result_file.hpp"

namespace ringside::store {
namespace {

using enum Kind;
using Columns = std::vector<Column>;

constexpr std::size_t most_records = 8'000'000;
constexpr std::size_t most_times = 64'000'000;

Columns joined(std::initializer_list<Columns> parts) {
  Columns all;
  for (const Columns& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::array<TableSchema, table_count> make_schema() {
  const Columns of_run{{"run", int32}};
  const Columns of_measurement{{"run", int32}, {"measurement", int32}};
  const Columns key_value{{"key", text}, {"value", text}};
  const Columns case_id{{"family", text},  {"name", text},      {"impl", text},
                        {"bytes", uint64}, {"dtype", text},     {"in_place", flag},
                        {"timing", text},  {"parameters", text}};
  const Columns figures{{"time_us", real},    {"spread_us", real}, {"algbw_GBps", real},
                        {"busbw_GBps", real}, {"bound_us", real},  {"efficiency", real},
                        {"wrong", real}};
  const Columns launch{{"command", text}, {"started_utc", text}, {"complete", flag},
                       {"backend", text}, {"ranks", real},       {"shared_gpu", flag}};
  const Columns place{{"rank", int32},    {"host", text},      {"local_rank", int32},
                      {"pid", int32},     {"device", int32},   {"gpu_name", text},
                      {"gpu_uuid", text}, {"pci_bus_id", text}};
  const Columns span{{"stage", text}, {"chunk", int32}, {"start_us", real}, {"end_us", real}};
  const Columns link{{"purpose", text},      {"round", int32},        {"source_rank", int32},
                     {"target_rank", int32}, {"transport", text},     {"bytes", uint64},
                     {"latency_us", real},   {"bandwidth_GBps", real}};
  const Columns reading{{"elapsed_s", real}, {"rank", int32}, {"quantity", text}, {"value", real}};
  const Columns finding{{"code", text},     {"severity", text}, {"message", text},
                        {"advice", text},   {"hosts", text},    {"subject", text},
                        {"expected", real}, {"seen", real},     {"unit", text}};
  const Columns measurement = joined({of_measurement, case_id, figures});
  return {{
      {Table::runs, "runs", most_runs, joined({of_run, launch})},
      {Table::placement, "placement", most_records, joined({of_run, place})},
      {Table::setup, "setup", most_records, joined({of_run, key_value})},
      {Table::settings, "settings", most_records, joined({of_run, key_value})},
      {Table::facts, "facts", most_records,
       joined({of_run, {{"host", text}, {"subject", text}}, key_value})},
      {Table::measurements, "measurements", most_measurements, measurement},
      {Table::references, "references", most_runs, measurement},
      {Table::metrics, "metrics", most_records,
       joined({of_measurement, {{"key", text}, {"value", real}}})},
      {Table::notes, "notes", most_records, joined({of_measurement, key_value})},
      {Table::samples, "samples", most_times,
       joined({of_measurement, {{"sample", int32}, {"time_us", real}}})},
      {Table::rank_times, "rank_times", most_times,
       joined({of_measurement, {{"rank", int32}, {"time_us", real}}})},
      {Table::timeline, "timeline", most_records, joined({of_measurement, span})},
      {Table::skipped, "skipped", most_runs, joined({of_run, case_id, {{"reason", text}}})},
      {Table::links, "links", most_records, joined({of_run, link})},
      {Table::readings, "readings", most_times / 2, joined({of_run, reading})},
      {Table::findings, "findings", most_measurements, joined({of_run, finding})},
  }};
}

}  // namespace

const std::array<TableSchema, table_count>& schema() {
  static const auto tables = make_schema();
  return tables;
}

}  // namespace ringside::store
