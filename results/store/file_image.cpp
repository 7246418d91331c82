#include "results/store/file_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/error.hpp"
#include "core/units.hpp"
#include "results/store/hdf5_types.hpp"
#include "results/store/result_file.hpp"

namespace ringside::store {
namespace {

/// Text of one width compresses well and is quick, until one long cell pads all the others.
constexpr std::size_t most_padding_bytes = 64 * MiB;

struct TextExtent {
  std::size_t longest = 1;
  std::size_t total = 0;
};

struct TableExtent {
  std::size_t rows = 0;
  std::vector<TextExtent> columns;
};

class Sizer final : public RowSink {
 public:
  Sizer() {
    for (const TableSchema& table : schema())
      extents_.emplace_back().columns.resize(table.columns.size());
  }

  void add(Table table, std::initializer_list<Cell> cells) override {
    TableExtent& extent = extents_[static_cast<std::size_t>(table)];
    ++extent.rows;
    auto column = extent.columns.begin();
    for (const Cell& cell : cells) {
      column->longest = std::max(column->longest, cell.text.size());
      column++->total += cell.text.size();
    }
  }

  [[nodiscard]] const TableExtent& extent_of(Table table) const {
    return extents_[static_cast<std::size_t>(table)];
  }

  /// What is written must be readable.
  void require_within_limits() const {
    std::size_t text_bytes = 0;
    std::size_t longest = 0;
    for (const TableSchema& table : schema()) {
      const TableExtent& extent = extent_of(table.table);
      if (extent.rows > table.most_rows) {
        throw InputError(fmt::format("a result file holds at most {} rows of {}, not {}",
                                     table.most_rows, table.name, extent.rows));
      }
      for (const TextExtent& column : extent.columns) {
        text_bytes += column.total;
        longest = std::max(longest, column.longest);
      }
    }
    if (longest > most_text_bytes || text_bytes > most_total_text_bytes) {
      throw InputError(fmt::format("a result file holds at most {} of text, and {} in one cell",
                                   format_bytes(most_total_text_bytes),
                                   format_bytes(most_text_bytes)));
    }
  }

 private:
  std::vector<TableExtent> extents_;
};

RowLayout layout_for(const TableSchema& table, const TableExtent& extent) {
  std::vector<Handle> types;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Kind kind = table.columns[i].kind;
    const TextExtent& text = extent.columns[i];
    const bool ragged =
        text.longest > 64 && text.longest * extent.rows - text.total > most_padding_bytes;
    types.push_back(kind == Kind::text ? text_type(ragged ? H5T_VARIABLE : text.longest)
                                       : number_type(kind));
  }
  return {table, types};
}

Handle create_dataset(hid_t file, const char* name, const RowLayout& layout, hsize_t rows) {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_obj_track_times(properties, false));
  if (rows > 0) {
    const hsize_t chunk_rows = std::min<hsize_t>(rows, layout.rows_in_block());
    checked(H5Pset_chunk(properties, 1, &chunk_rows));
    // Shuffling a few rows only scatters their text.
    if (rows >= 64) checked(H5Pset_shuffle(properties));
    checked(H5Pset_deflate(properties, 1));
    checked(H5Pset_fletcher32(properties));
  }
  const Handle space(H5Screate_simple(1, &rows, nullptr));
  return Handle(H5Dcreate2(file, name, layout.type, space, H5P_DEFAULT, properties, H5P_DEFAULT));
}

/// Packs rows, and writes them a chunk at a time.
class TableWriter {
 public:
  TableWriter(hid_t file, const TableSchema& table, const TableExtent& extent)
      : layout_(layout_for(table, extent)),
        dataset_(create_dataset(file, table.name, layout_, extent.rows)),
        block_(std::min(extent.rows, layout_.rows_in_block()) * layout_.row_bytes) {}

  void add(std::initializer_list<Cell> cells) {
    char* const row = &block_.at(held_rows_ * layout_.row_bytes);
    auto field = layout_.fields.begin();
    for (const Cell& cell : cells) put(*field++, cell, row);
    if (++held_rows_ * layout_.row_bytes == block_.size()) flush();
  }

  void flush() {
    if (held_rows_ == 0) return;
    const RowRange range(dataset_, written_rows_, held_rows_);
    checked(H5Dwrite(dataset_, layout_.type, range.in_memory, range.in_file, H5P_DEFAULT,
                     block_.data()));
    written_rows_ += std::exchange(held_rows_, 0);
    std::fill(block_.begin(), block_.end(), 0);
    pointed_texts_.clear();
  }

 private:
  void put(const Field& field, const Cell& cell, char* row) {
    char* const target = row + field.offset;
    if (field.is_pointer) {
      const char* const text = pointed_texts_.emplace_back(cell.text).c_str();
      std::memcpy(target, static_cast<const void*>(&text), sizeof text);
    } else if (field.kind == Kind::text) {
      cell.text.copy(target, field.bytes);
    } else {
      std::memcpy(target, &cell.bits, field.bytes);
    }
  }

  RowLayout layout_;
  Handle dataset_;
  std::vector<char> block_;
  std::deque<std::string> pointed_texts_;
  std::size_t held_rows_ = 0;
  std::size_t written_rows_ = 0;
};

class Filler final : public RowSink {
 public:
  Filler(hid_t file, const Sizer& sizer) {
    for (const TableSchema& table : schema()) {
      writers_.emplace_back(file, table, sizer.extent_of(table.table));
    }
  }
  void add(Table table, std::initializer_list<Cell> cells) override {
    writers_[static_cast<std::size_t>(table)].add(cells);
  }
  void flush() {
    for (TableWriter& writer : writers_) writer.flush();
  }

 private:
  std::deque<TableWriter> writers_;
};

/// Makes HDF5 keep the file in `image`, where it stays after it is closed. H5Fget_file_image would
/// spoil the superblock's checksum.
H5FD_file_image_callbacks_t kept_in(std::string& image) {
  constexpr auto resize = [](void*, size_t bytes, H5FD_file_image_op_t, void* kept) -> void* {
    try {
      static_cast<std::string*>(kept)->resize(bytes);
      return static_cast<std::string*>(kept)->data();
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  };
  return {.image_realloc = resize,
          .image_free = [](void*, H5FD_file_image_op_t, void*) { return 0; },
          .udata_copy = [](void* kept) { return kept; },
          .udata_free = [](void*) { return 0; },
          .udata = &image};
}

/// HDF5 1.10's structures carry checksums, which the earliest lack. Its superblock would mark the
/// file as open, so that one is 1.8's.
Handle create_in(std::string& image) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 64 * KiB, false));
  H5FD_file_image_callbacks_t callbacks = kept_in(image);
  checked(H5Pset_file_image_callbacks(access, &callbacks));
  // With no space set aside for later, closing the file does not change its size.
  checked(H5Pset_meta_block_size(access, 0));
  checked(H5Pset_small_data_block_size(access, 0));
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110));
  // HDF5 first looks for a file of this name, and none can lie below /dev/null.
  Handle file(H5Fcreate("/dev/null/ringside.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access));
  checked(H5Fset_libver_bounds(file, H5F_LIBVER_V110, H5F_LIBVER_V110));
  return file;
}

void set_attribute(hid_t file, const char* name, hid_t type, const void* value) {
  const Handle space(H5Screate(H5S_SCALAR));
  const Handle attribute(H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, value));
}

/// Gives the size of the file.
std::size_t fill(hid_t file, const Sizer& sizer, const std::function<void(RowSink&)>& produce) {
  set_attribute(file, format_attribute, text_type(std::strlen(format_name)), format_name);
  set_attribute(file, version_attribute, H5T_NATIVE_INT, &format_version);
  Filler filler(file, sizer);
  produce(filler);
  filler.flush();
  checked(H5Fflush(file, H5F_SCOPE_GLOBAL));
  return checked(H5Fget_file_image(file, nullptr, 0));
}

}  // namespace

std::string file_image(const std::function<void(RowSink&)>& produce) try {
  Sizer sizer;
  produce(sizer);
  sizer.require_within_limits();

  start_hdf5();
  std::string image;
  const std::size_t bytes = fill(create_in(image), sizer, produce);
  image.resize(bytes);
  return image;
} catch (const Hdf5Error& error) {
  throw SetupError(fmt::format("cannot build the result file: {}", error.what()));
}

}  // namespace ringside::store
