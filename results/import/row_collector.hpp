#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/import/remarks.hpp"
#include "results/import/table_row.hpp"

namespace ringside::logs {

/// Gathers the rows of one run. nccl-tests prints a row in three parts, and other output may come
/// between them. A row that never becomes whole is recorded as unread.
class RowCollector {
 public:
  RowCollector(Printout& printout, PrintedRun& run) : printout_(&printout), run_(&run) {}

  void set_columns(const Columns& columns);
  void set_algorithm(AlgorithmChoice choice) { choice_ = std::move(choice); }

  // These give the number of cells that they took.
  std::size_t start_row(WordSpan cells, std::size_t line);
  std::size_t continue_row(WordSpan cells);

  [[nodiscard]] bool is_in_row() const { return !held_.empty(); }
  /// No more of the present row will come.
  void abandon_row();

 private:
  void add(RowReading reading);

  Printout* printout_;
  PrintedRun* run_;
  std::optional<Columns> columns_;
  AlgorithmChoice choice_;
  std::vector<std::string> held_;
  std::size_t sure_cells_ = 0;  ///< Of those held.
  std::size_t held_line_ = 0;
};

}  // namespace ringside::logs
