#include "results/report/evidence/logs.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace ringside::report {
namespace {

std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t from_left = bytes.size();
  std::size_t to_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) throw SetupError("iconv lacks UTF-16");
  while (from_left >= 2) {
    iconv(converter, &from, &from_left, &to, &to_left);
    // It stops early only at half of a surrogate pair.
    const std::size_t skipped = std::min<std::size_t>(from_left, 2);
    from += skipped;
    from_left -= skipped;
  }
  iconv_close(converter);
  text.resize(text.size() - to_left);
  return text;
}

std::string without_codes(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\x1b' && text.substr(at + 1).starts_with('[')) {
      const std::size_t end = text.find_first_not_of("0123456789;?", at + 2);
      if (end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K')) {
        at = end;
        continue;
      }
    }
    if (text[at] != '\0') plain += text[at];
  }
  return plain;
}

bool is_binary(std::string_view bytes) {
  constexpr std::array<std::string_view, 6> signatures{
      "\x1f\x8b", "\xfd\x37zXZ", "BZh9", "\x28\xb5\x2f\xfd", "PK\x03\x04", "\x89HDF"};
  const auto controls = std::ranges::count_if(bytes, [](unsigned char byte) {
    return byte < ' ' && byte != '\x1b' && (byte < '\a' || byte > '\r');
  });
  return controls > 8 + std::ssize(bytes) / 100 ||
         std::ranges::any_of(signatures, [&](auto start) { return bytes.starts_with(start); });
}

}  // namespace

std::string read_bytes(const std::string& path) {
  constexpr std::size_t most_bytes = GiB;
  const auto cannot_read = [&](std::string_view why) {
    return InputError(fmt::format("cannot read {}: {}", in_quotes(path), why));
  };
  std::error_code not_regular;
  const auto stated_bytes = std::filesystem::file_size(path, not_regular);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw cannot_read(std::strerror(errno));
  bool is_too_large = !not_regular && stated_bytes > most_bytes;
  std::string bytes;
  std::array<char, 1U << 16U> buffer{};
  while (file && !is_too_large) {
    file.read(buffer.data(), buffer.size());
    bytes.append(buffer.data(), file.gcount());
    is_too_large = bytes.size() > most_bytes;
  }
  if (file.bad()) throw cannot_read(std::strerror(errno));
  if (is_too_large) throw cannot_read("a bundle takes no file over " + format_bytes(most_bytes));
  return bytes;
}

void make_plain(Log& log) {
  if (log.bytes.starts_with("\xff\xfe") || log.bytes.starts_with("\xfe\xff")) {
    log.bytes = from_utf16(std::move(log.bytes));
  }
  log.bytes = without_codes(log.bytes);
  if (is_binary(log.bytes)) {
    throw InputError(fmt::format("cannot redact {}: it is not plain text; unpack it first",
                                 in_quotes(log.name)));
  }
}

}  // namespace ringside::report
