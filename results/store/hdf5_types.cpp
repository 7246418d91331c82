#include "results/store/hdf5_types.hpp"

#include <algorithm>
#include <cstdint>
#include <string>

#include "core/units.hpp"

namespace ringside::store {
namespace {

/// What h5py reads as a boolean.
Handle flag_type() {
  Handle type(H5Tenum_create(H5T_NATIVE_INT8));
  const std::int8_t no = 0;
  const std::int8_t yes = 1;
  checked(H5Tenum_insert(type, "FALSE", &no));
  checked(H5Tenum_insert(type, "TRUE", &yes));
  return type;
}

std::size_t total_bytes(std::span<const Handle> types) {
  std::size_t bytes = 0;
  for (const Handle& type : types) bytes += H5Tget_size(type);
  return bytes;
}

}  // namespace

void start_hdf5() {
  // Its exit handler would race with a thread that is saving a run.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

void throw_hdf5_error() {
  std::string reason;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* kept) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(kept) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
  throw Hdf5Error(reason.empty() ? "HDF5 gave no reason" : reason);
}

Handle text_type(std::size_t width) {
  Handle type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, width));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  if (width != H5T_VARIABLE) checked(H5Tset_strpad(type, H5T_STR_NULLPAD));
  return type;
}

Handle number_type(Kind kind) {
  if (kind == Kind::flag) return flag_type();
  if (kind == Kind::int32) return Handle(H5Tcopy(H5T_NATIVE_INT32));
  return Handle(H5Tcopy(kind == Kind::uint64 ? H5T_NATIVE_UINT64 : H5T_NATIVE_DOUBLE));
}

RowLayout::RowLayout(const TableSchema& table, std::span<const Handle> types)
    : type(H5Tcreate(H5T_COMPOUND, total_bytes(types))) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Column& column = table.columns.at(i);
    checked(H5Tinsert(type, column.name, row_bytes, types[i]));
    fields.push_back(
        {column.kind, row_bytes, H5Tget_size(types[i]), H5Tis_variable_str(types[i]) > 0});
    row_bytes += fields.back().bytes;
  }
}

std::size_t RowLayout::rows_in_block() const { return std::max<std::size_t>(MiB / row_bytes, 1); }

RowRange::RowRange(hid_t dataset, hsize_t first, hsize_t count)
    : in_memory(H5Screate_simple(1, &count, nullptr)), in_file(H5Dget_space(dataset)) {
  checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &first, nullptr, &count, nullptr));
}

}  // namespace ringside::store
