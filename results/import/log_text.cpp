#include "results/import/log_text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace ringside::logs {
namespace {

using namespace std::string_view_literals;
using Pair = std::pair<std::string_view, std::string_view>;

constexpr std::size_t most_line_bytes = 16 * KiB;
constexpr std::size_t block_bytes = 64 * KiB;
constexpr char escape = '\x1b';

[[noreturn]] void cannot_read(const std::string& path, std::string_view reason) {
  throw InputError(fmt::format("cannot read {}: {}", in_quotes(path), reason));
}

void refuse_other_formats(const std::string& path, std::string_view start) {
  constexpr std::array<Pair, 5> reason_by_signature{
      {{"\x89HDF\r\n", "it is an HDF5 file, not a log (`ringside show` reads result files)"},
       {"PK\x03\x04", "it is a zip archive: unpack it first"},
       {"\xfd\x37zXZ", "it is packed: pipe `xzcat` of it to `ringside import -`"},
       {"BZh9", "it is packed: pipe `bzcat` of it to `ringside import -`"},
       {"\x28\xb5\x2f\xfd", "it is packed: pipe `zstdcat` of it to `ringside import -`"}}};
  for (const auto& [signature, reason] : reason_by_signature) {
    if (start.starts_with(signature)) cannot_read(path, reason);
  }
}

/// The length of the terminal's control sequence that starts `text`.
std::size_t control_bytes(std::string_view text) {
  if (text.size() < 3) return text.size();
  const auto ends = [kind = text[1]](char letter) {
    return kind == '[' ? letter >= '@' && letter <= '~' : letter == '\a' || letter == escape;
  };
  if (text[1] != '[' && text[1] != ']') return text[1] == '(' ? 3 : 2;
  const auto* const last = std::find_if(text.begin() + 2, text.end(), ends);
  return last == text.end() || *last == escape ? last - text.begin() : last - text.begin() + 1;
}

bool is_ascii(char letter) { return static_cast<unsigned char>(letter) < 0x80; }

}  // namespace

ByteSource open_log(const std::string& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) cannot_read(path, std::generic_category().message(errno));
  const std::shared_ptr<gzFile_s> file(gzdopen(descriptor, "rb"), gzclose);
  if (!file) throw std::bad_alloc();
  return [path, file, at_start = true](char* buffer, std::size_t room) mutable {
    // A packed file that was cut off gives what it holds, like any other.
    const int bytes = gzread(file.get(), buffer, static_cast<unsigned>(room));
    if (bytes < 0) {
      const int system_error = errno;
      int error = 0;
      gzerror(file.get(), &error);
      cannot_read(path, error == Z_ERRNO ? std::generic_category().message(system_error)
                                         : "its gzip data is damaged");
    }
    const auto count = static_cast<std::size_t>(bytes);
    if (std::exchange(at_start, false)) refuse_other_formats(path, {buffer, count});
    return count;
  };
}

LogText::LogText(ByteSource source) : source_(std::move(source)) {}

void LogText::look_ahead(std::size_t bytes) {
  while (buffer_.size() - next_ < bytes && !drained_) {
    buffer_.erase(0, std::exchange(next_, 0));
    const std::size_t held = buffer_.size();
    buffer_.resize(held + block_bytes);
    const std::size_t added = source_(&buffer_[held], block_bytes);
    drained_ = added == 0;
    const auto first = buffer_.begin() + static_cast<std::ptrdiff_t>(held);
    const auto is_padding = [](char byte) { return byte == 0 || byte == '\xfe' || byte == '\xff'; };
    buffer_.erase(std::remove_if(first, first + static_cast<std::ptrdiff_t>(added), is_padding),
                  buffer_.end());
  }
}

std::optional<std::string_view> LogText::peek_line() {
  look_ahead(most_line_bytes + KiB);
  const std::string_view text = ahead().substr(0, most_line_bytes);
  if (text.empty()) return std::nullopt;
  const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
  line_bytes_ = std::find_if(text.begin(), text.end(), ends_line) - text.begin();
  return text.substr(0, line_bytes_);
}

void LogText::skip_line() {
  next_ += line_bytes_;
  for (const auto ending : {"\n"sv, "\r\n"sv, "\r\r\n"sv, "\r"sv}) {
    if (!ahead().starts_with(ending)) continue;
    next_ += ending.size();
    ++line_number_;
    return;
  }
}

std::string_view plain_line(std::string_view line, std::string& spare) {
  constexpr std::array<Pair, 7> plain_forms{{{"\t", " "},
                                             {"\xc2\xa0", " "},        // No-break space.
                                             {"\xe2\x80\xaf", " "},    // Narrow no-break space.
                                             {"\xe2\x80\x87", " "},    // Figure space.
                                             {"\xe2\x80\x8b", ""},     // Zero-width space.
                                             {"\xef\xbb\xbf", ""},     // Byte order mark.
                                             {"\xe2\x88\x92", "-"}}};  // Minus sign.
  const auto is_plain = [](char letter) {
    return is_ascii(letter) && letter != escape && letter != '\t';
  };
  if (std::all_of(line.begin(), line.end(), is_plain)) return line;
  spare.clear();
  while (!line.empty()) {
    Pair form{line.substr(0, 1), line.substr(0, 1)};
    if (line.front() == escape) {
      form = {line.substr(0, control_bytes(line)), ""};
    } else if (line.front() == '\xa0' && (spare.empty() || is_ascii(spare.back()))) {
      form.second = " ";  // The no-break space of Latin-1 and UTF-16.
    } else if (!is_plain(line.front())) {
      for (const Pair& known : plain_forms) {
        if (line.starts_with(known.first)) form = known;
      }
    }
    spare += form.second;
    line.remove_prefix(form.first.size());
  }
  return spare;
}

}  // namespace ringside::logs
