#include "core/encoding.hpp"

namespace ringside {
namespace {

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  unsigned more = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(0xff80U >> more | code >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3fU));
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  const bool has_mark = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  if (!has_mark && (bytes.size() < 2 || (bytes[0] == '\0') == (bytes[1] == '\0'))) {
    return std::string(bytes);
  }
  const std::size_t low = bytes[0] == '\0' || bytes[0] == '\xfe' ? 1 : 0;
  const auto unit_at = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    return 256U * static_cast<unsigned char>(bytes[at + 1 - low]) +
           static_cast<unsigned char>(bytes[at + low]);
  };
  std::string text;
  for (std::size_t at = has_mark ? 2 : 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit_at(at);
    if (code >> 10U == 0x36 && unit_at(at + 2) >> 10U == 0x37) {  // A surrogate pair.
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U) + (unit_at(at) & 0x3ffU);
    }
    append_utf8(text, code >> 11U == 0x1b ? U'\ufffd' : code);
  }
  return text;
}

std::string as_typed_text(std::string_view bytes) {
  std::string text;
  for (const char byte : as_utf8(bytes)) {
    if (byte == '\xa0' && text.ends_with('\xc2')) {
      text.back() = ' ';
    } else {
      text += byte;
    }
  }
  return text;
}

}  // namespace ringside
