#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ringside::store {

enum class Kind { flag, int32, uint64, real, text };

struct Column {
  const char* name;
  Kind kind;
};

/// In the order of reading: a table comes after those whose rows it refers to.
enum class Table {
  runs,
  placement,
  setup,
  settings,
  facts,
  measurements,
  references,
  metrics,
  notes,
  samples,
  rank_times,
  timeline,
  skipped,
  links,
  readings,
  findings,
};
inline constexpr std::size_t table_count = static_cast<std::size_t>(Table::findings) + 1;

struct TableSchema {
  Table table;
  const char* name;
  std::size_t most_rows;
  std::vector<Column> columns;
};

/// By Table.
const std::array<TableSchema, table_count>& schema();

inline constexpr const char* format_attribute = "format";
inline constexpr const char* format_name = "ringside";
inline constexpr const char* version_attribute = "format_version";

inline constexpr std::size_t most_text_bytes = 16U << 20U;          ///< Of one cell.
inline constexpr std::size_t most_total_text_bytes = 1024U << 20U;  ///< Of all cells together.

}  // namespace ringside::store
