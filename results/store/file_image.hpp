#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "results/store/schema.hpp"

namespace ringside::store {

/// One value on its way into a row. Its type must suit the column's kind.
struct Cell {
  Cell(bool flag) : bits(flag ? 1 : 0) {}
  Cell(int number) : bits(static_cast<std::uint32_t>(number)) {}
  Cell(std::uint64_t number) : bits(number) {}
  Cell(double number) : bits(std::bit_cast<std::uint64_t>(number)) {}
  /// A `real`, which is NaN if it is not known.
  template <typename Number>
  Cell(const std::optional<Number>& number)
      : Cell(number ? static_cast<double>(*number) : std::numeric_limits<double>::quiet_NaN()) {}
  Cell(std::string_view characters) : text(characters) {}
  Cell(const std::string& characters) : text(characters) {}

  std::uint64_t bits = 0;
  std::string_view text;
};

class RowSink {
 public:
  virtual ~RowSink() = default;
  virtual void add(Table table, std::initializer_list<Cell> cells) = 0;
};

/// The bytes of an HDF5 file with the rows that `produce` gives. It is called twice. Throws
/// InputError for rows past a limit, and SetupError if HDF5 fails.
std::string file_image(const std::function<void(RowSink&)>& produce);

}  // namespace ringside::store
