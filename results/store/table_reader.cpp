#include "results/store/table_reader.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/arithmetic.hpp"
#include "core/units.hpp"
#include "results/store/hdf5_types.hpp"
#include "results/store/result_file.hpp"

namespace ringside::store {
namespace {

constexpr std::uint64_t most_file_bytes = 4 * GiB;
constexpr std::uint64_t most_table_bytes = 4 * GiB;  ///< With its text padded.

[[noreturn]] void refuse_table(const TableSchema& table, std::string_view fault) {
  throw Unreadable(fmt::format("its table '{}' {}", table.name, fault));
}

void require_plain_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    throw Unreadable(std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) throw Unreadable("it is a folder");
  if (!S_ISREG(status.st_mode)) throw Unreadable("it is not a regular file");
  if (status.st_size == 0) throw Unreadable("it is empty");
  if (static_cast<std::uint64_t>(status.st_size) > most_file_bytes) {
    throw Unreadable("it is over the limit of " + format_bytes(most_file_bytes));
  }
}

Handle open_file(const std::string& path) {
  checked(H5PLset_loading_state(0));  // A file may name a filter, which would be loaded as code.
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // Result files are replaced, never changed, and locks fail on many network file systems.
  checked(H5Pset_file_locking(access, false, true));
  try {
    return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  } catch (const Hdf5Error& error) {
    const std::string_view reason = error.what();
    if (reason.find("signature not found") != std::string_view::npos) {
      throw Unreadable(
          "it is not an HDF5 file (a log of nccl-tests needs `ringside import` first)");
    }
    if (reason.starts_with("truncated")) throw Unreadable("it is truncated");
    throw;
  }
}

void require_known_version(hid_t file) {
  if (checked(H5Aexists(file, format_attribute)) == 0 ||
      checked(H5Aexists(file, version_attribute)) == 0) {
    throw Unreadable("it is an HDF5 file, but not one of ringside's");
  }
  const Handle attribute(H5Aopen(file, version_attribute, H5P_DEFAULT));
  long long version = 0;
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1 ||
      H5Aread(attribute, H5T_NATIVE_LLONG, &version) < 0 || version < 1) {
    throw Unreadable("its format version is not a whole number from 1 up");
  }
  if (version > format_version) {
    throw Unreadable(fmt::format("its format version {} is newer than this ringside's {}: upgrade",
                                 version, format_version));
  }
}

Handle open_dataset(hid_t file, const TableSchema& table) {
  if (checked(H5Lexists(file, table.name, H5P_DEFAULT)) == 0) refuse_table(table, "is missing");
  H5L_info_t link{};
  checked(H5Lget_info(file, table.name, &link, H5P_DEFAULT));
  if (link.type != H5L_TYPE_HARD) refuse_table(table, "is a link, which may lead to another file");
  Handle dataset(H5Dopen2(file, table.name, H5P_DEFAULT));
  const Handle properties(H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) == H5D_VIRTUAL || checked(H5Pget_external_count(properties)) > 0) {
    refuse_table(table, "links to other files");
  }
  return dataset;
}

RowLayout layout_of(hid_t dataset, const TableSchema& table) {
  const Handle stored(H5Dget_type(dataset));
  if (H5Tget_class(stored) != H5T_COMPOUND) refuse_table(table, "has no columns");
  std::vector<Handle> types;
  for (const Column& column : table.columns) {
    const int member = H5Tget_member_index(stored, column.name);
    if (member < 0) refuse_table(table, fmt::format("lacks the column '{}'", column.name));
    Handle type(H5Tget_member_type(stored, member));
    const bool is_text = H5Tget_class(type) == H5T_STRING;
    if (is_text != (column.kind == Kind::text) || H5Tget_size(type) > most_text_bytes) {
      refuse_table(table, fmt::format("has the wrong type of column '{}'", column.name));
    }
    types.push_back(is_text ? std::move(type) : number_type(column.kind));
  }
  return {table, types};
}

/// HDF5 makes up zeros for rows that are declared but not stored.
bool stores_every_row(hid_t dataset, hid_t space, hsize_t rows) {
  const Handle properties(H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) != H5D_CHUNKED) return H5Dget_storage_size(dataset) > 0;
  hsize_t chunk_rows = 0;
  hsize_t chunks = 0;
  checked(H5Pget_chunk(properties, 1, &chunk_rows));
  checked(H5Dget_num_chunks(dataset, space, &chunks));
  return chunk_rows > 0 && chunks >= divide_up(rows, chunk_rows);
}

hsize_t count_rows(hid_t dataset, const TableSchema& table) {
  const Handle space(H5Dget_space(dataset));
  if (H5Sget_simple_extent_ndims(space) != 1) refuse_table(table, "is not a list of rows");
  hsize_t rows = 0;
  checked(H5Sget_simple_extent_dims(space, &rows, nullptr));
  if (rows > table.most_rows) {
    refuse_table(table,
                 fmt::format("declares {} rows, and the limit is {}", rows, table.most_rows));
  }
  if (rows * H5Tget_size(Handle(H5Dget_type(dataset))) > most_table_bytes) {
    refuse_table(table, "is over the limit of " + format_bytes(most_table_bytes));
  }
  if (rows > 0 && !stores_every_row(dataset, space, rows)) {
    refuse_table(table, fmt::format("declares {} rows, but does not hold them", rows));
  }
  return rows;
}

struct StoredTable {
  StoredTable(hid_t file, const TableSchema& table)
      : dataset(open_dataset(file, table)),
        rows(count_rows(dataset, table)),
        layout(layout_of(dataset, table)) {}

  Handle dataset;
  hsize_t rows;
  RowLayout layout;
};

/// Sends rows as RowCursor takes them, and an empty block after each table.
class RowSender {
 public:
  explicit RowSender(const SendBlock& send) : send_(&send) {}

  void send_table(const StoredTable& table) {
    const RowLayout& layout = table.layout;
    std::vector<char> packed;
    for (hsize_t first = 0; first < table.rows; first += layout.rows_in_block()) {
      const hsize_t count = std::min<hsize_t>(table.rows - first, layout.rows_in_block());
      packed.assign(count * layout.row_bytes, 0);
      const RowRange range(table.dataset, first, count);
      checked(H5Dread(table.dataset, layout.type, range.in_memory, range.in_file, H5P_DEFAULT,
                      packed.data()));
      block_.clear();
      for (std::size_t row = 0; row < packed.size(); row += layout.row_bytes) {
        for (const Field& field : layout.fields) append(field, &packed[row + field.offset]);
      }
      (*send_)(block_);
    }
    (*send_)({});
  }

 private:
  void append(const Field& field, const char* cell) {
    if (field.is_pointer) {
      char* text = nullptr;
      std::memcpy(static_cast<void*>(&text), cell, sizeof text);
      append_text(text == nullptr ? "" : text);
      H5free_memory(text);
    } else if (field.kind == Kind::text) {
      append_text({cell, strnlen(cell, field.bytes)});
    } else {
      block_.append(cell, field.bytes);
    }
  }

  void append_text(std::string_view text) {
    text_bytes_ += text.size();
    if (text.size() > most_text_bytes || text_bytes_ > most_total_text_bytes) {
      throw Unreadable("it holds more text than a result file may");
    }
    const auto length = static_cast<std::uint32_t>(text.size());
    block_.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }

  const SendBlock* send_;
  std::string block_;
  std::size_t text_bytes_ = 0;
};

void send_tables(const std::string& path, const SendBlock& send) try {
  const Handle file = open_file(path);
  require_known_version(file);
  std::vector<StoredTable> tables;
  tables.reserve(table_count);
  for (const TableSchema& table : schema()) tables.emplace_back(file, table);
  RowSender sender(send);
  for (const StoredTable& table : tables) sender.send_table(table);
} catch (const Hdf5Error& error) {
  throw Unreadable(fmt::format("it is damaged ({})", error.what()));
}

}  // namespace

TableReader::TableReader(const std::vector<std::string>& paths)
    : child_([&](const SendBlock& send) {
        start_hdf5();
        for (const std::string& path : paths) {
          require_plain_file(path);
          send_tables(path, send);
        }
      }) {}

void TableReader::read_next(const std::function<void(Table, RowCursor&)>& take_row) {
  for (const TableSchema& table : schema()) {
    for (auto block = child_.receive(); !block.empty(); block = child_.receive()) {
      for (RowCursor row(block); !row.at_end();) take_row(table.table, row);
    }
  }
}

}  // namespace ringside::store
