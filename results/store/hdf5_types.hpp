#pragma once

#include <hdf5.h>

#include <bit>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "results/store/schema.hpp"

namespace ringside::store {

// Numbers go in and out of rows as the first bytes of a 64-bit word.
static_assert(std::endian::native == std::endian::little);

struct Hdf5Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Starts the library, and keeps it from printing its stack of errors.
void start_hdf5();

/// Throws Hdf5Error with the library's own reason for the call that has just failed.
[[noreturn]] void throw_hdf5_error();

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw_hdf5_error();
  return result;
}

/// Owns an HDF5 identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// UTF-8 padded with zeros to `width`; or of any length, for H5T_VARIABLE.
Handle text_type(std::size_t width);
/// For any kind but text.
Handle number_type(Kind kind);

/// Where a column lies in a packed row.
struct Field {
  Kind kind;
  std::size_t offset;
  std::size_t bytes;
  bool is_pointer;  ///< To text of any length, which ends with a zero.
};

struct RowLayout {
  /// `types` has one for each of the table's columns.
  RowLayout(const TableSchema& table, std::span<const Handle> types);

  /// How many rows to move at a time.
  [[nodiscard]] std::size_t rows_in_block() const;

  Handle type;
  std::vector<Field> fields;
  std::size_t row_bytes = 0;
};

/// Consecutive rows of a table, as H5Dread and H5Dwrite want them.
struct RowRange {
  RowRange(hid_t dataset, hsize_t first, hsize_t count);

  Handle in_memory;
  Handle in_file;
};

}  // namespace ringside::store
