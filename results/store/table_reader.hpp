#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "results/store/confined.hpp"
#include "results/store/schema.hpp"

namespace ringside::store {

/// Gives the cells of a row, which must be taken in the order and with the kinds of the schema.
class RowCursor {
 public:
  explicit RowCursor(std::string_view block) : rest_(block) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  bool flag() { return take<std::uint8_t>() != 0; }
  int int32() { return take<std::int32_t>(); }
  std::uint64_t uint64() { return take<std::uint64_t>(); }
  double real() { return take<double>(); }
  std::string text() { return std::string(take_bytes(take<std::uint32_t>())); }

 private:
  template <typename Number>
  Number take() {
    Number number{};
    std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
    return number;
  }
  std::string_view take_bytes(std::size_t count) {
    if (count > rest_.size()) throw Unreadable("it is damaged");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

/// Reads files that may be anything, in turn. One child serves them all, and runs ahead.
class TableReader {
 public:
  explicit TableReader(const std::vector<std::string>& paths);

  /// Calls `take_row` for each row of each table of the next file. Throws Unreadable, after which
  /// this reader is spent.
  void read_next(const std::function<void(Table, RowCursor&)>& take_row);

 private:
  ConfinedReader child_;
};

}  // namespace ringside::store
