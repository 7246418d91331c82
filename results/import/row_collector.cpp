#include "results/import/row_collector.hpp"

namespace ringside::logs {
namespace {

using State = RowReading::State;

constexpr std::size_t naming_cells = 3;  ///< Size, count and type. Fewer may be any numbers.

}  // namespace

void RowCollector::set_columns(const Columns& columns) {
  columns_ = columns;
  run_->has_op_column = columns.has_op;
  run_->cpu_time = columns.cpu_time;
}

std::size_t RowCollector::start_row(WordSpan cells, std::size_t line) {
  abandon_row();
  RowReading reading = read_row(cells, columns_);
  if (reading.state == State::whole && (columns_ || reading.adds_up)) {
    const std::size_t taken = reading.cells_used;
    add(std::move(reading));
    return taken;
  }
  held_.assign(cells.begin(), cells.end());
  sure_cells_ = held_.size();
  held_line_ = line;
  if (reading.state == State::unfinished) return cells.size();
  abandon_row();
  return std::min(cells.size(), naming_cells);  // Another row may start among the rest.
}

std::size_t RowCollector::continue_row(WordSpan cells) {
  // A stray number may have passed for a cell. What follows it then fits only without it.
  for (const std::size_t kept : {held_.size(), sure_cells_}) {
    Words all(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(kept));
    all.insert(all.end(), cells.begin(), cells.end());
    RowReading reading = read_row(all, columns_);
    if (reading.state == State::invalid || !reading.adds_up) continue;
    if (reading.state == State::whole) {
      add(std::move(reading));
      held_.clear();
    } else {
      held_.resize(kept);
      held_.insert(held_.end(), cells.begin(), cells.end());
      if (cells.size() > 1) sure_cells_ = held_.size();
    }
    return cells.size();
  }
  return 0;
}

void RowCollector::abandon_row() {
  if (held_.size() >= naming_cells) {
    const Words cells(held_.begin(), held_.end());
    run_->add_unread_row({held_line_, joined(cells)});
    const RowReading reading = read_row(cells, columns_);
    const Row& row = reading.row;
    if (reading.adds_up && (row.marked_wrong || (!row.check_is_error && row.halves[0].check > 0))) {
      run_->wrong_in_unread_row = true;
    }
  }
  held_.clear();
}

void RowCollector::add(RowReading reading) {
  // For the collectives of N shares, some versions of NCCL give the bytes of one.
  const std::uint64_t shares = std::max<std::uint64_t>(run_->shares.value_or(1), 1);
  const std::uint64_t bytes = reading.row.bytes;
  if (choice_.bytes > 0 && (choice_.bytes == bytes || choice_.bytes == bytes / shares)) {
    reading.kind.algorithm = choice_.algorithm;
    reading.kind.protocol = choice_.protocol;
  }
  choice_.bytes = 0;
  printout_->count_row();
  run_->add_row(reading.row, reading.kind, reading.count);
}

}  // namespace ringside::logs
