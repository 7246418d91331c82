#include "results/store/packed_text.hpp"

namespace ringside::store {
namespace {

bool separates(char letter) { return letter == ',' || letter == '='; }

void append_escaped(std::string& packed, std::string_view text) {
  for (const char letter : text) {
    if (separates(letter) || letter == '\\') packed += '\\';
    packed += letter;
  }
}

}  // namespace

std::string pack(const std::vector<std::string>& list) {
  // A backslash before nothing tells one empty name from no name.
  if (list.size() == 1 && list.front().empty()) return "\\";
  std::string packed;
  for (const std::string& item : list) {
    if (&item != list.data()) packed += ',';
    append_escaped(packed, item);
  }
  return packed;
}

std::string pack(const TextByName& map) {
  std::string packed;
  for (const auto& [name, value] : map) {
    if (!packed.empty()) packed += ',';
    append_escaped(packed, name);
    packed += '=';
    append_escaped(packed, value);
  }
  return packed;
}

std::vector<std::string> unpack_list(std::string_view text) {
  std::vector<std::string> list(text.empty() ? 0 : 1);
  bool escaped = false;
  for (const char letter : text) {
    if (!escaped && separates(letter)) {
      list.emplace_back();
    } else if (escaped || letter != '\\') {
      list.back() += letter;
    }
    escaped = !escaped && letter == '\\';
  }
  return list;
}

std::optional<TextByName> unpack_map(std::string_view text) {
  std::vector<std::string> list = unpack_list(text);
  if (list.size() % 2 != 0) return std::nullopt;
  TextByName map;
  for (std::size_t i = 0; i < list.size(); i += 2) {
    map.emplace(std::move(list[i]), std::move(list[i + 1]));
  }
  return map;
}

}  // namespace ringside::store
