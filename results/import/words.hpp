#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/text.hpp"

namespace ringside::logs {

/// Views of one line, in its order.
using Words = std::vector<std::string_view>;
using WordSpan = std::span<const std::string_view>;

inline constexpr auto npos = std::string_view::npos;

constexpr bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}
inline bool is_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_digit);
}
constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Splits at blanks, and at the bars of a table pasted into Markdown.
inline void split_words(std::string_view line, Words& words) {
  const auto separates = [](char letter) {
    return static_cast<unsigned char>(letter) <= ' ' || letter == '|';
  };
  words.clear();
  for (const auto* next = line.begin();;) {
    const auto* const first = std::find_if_not(next, line.end(), separates);
    if (first == line.end()) return;
    next = std::find_if(first, line.end(), separates);
    words.emplace_back(first, next);
  }
}

/// Empty past the last word.
constexpr std::string_view word_at(WordSpan words, std::size_t position) {
  return position < words.size() ? words[position] : std::string_view();
}

// `part` is a view of `line`.
constexpr std::string_view text_before(std::string_view line, std::string_view part) {
  return {line.begin(), part.begin()};
}
constexpr std::string_view text_after(std::string_view line, std::string_view part) {
  return {part.end(), line.end()};
}

}  // namespace ringside::logs
