#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringside {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

/// Compares runs of digits as numbers, so that node9 comes before node10.
bool in_natural_order(const std::string& left, const std::string& right);

/// The pieces between separators, empty ones included. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// `text` as valid UTF-8 on one line, with '?' for control characters and broken bytes, so that
/// it cannot steer a terminal.
std::string printable(std::string_view text);

/// A user's text for a message: printable, in single quotes, and cut if it is long.
std::string in_quotes(std::string_view text);

/// `text` as one word of a shell command.
std::string shell_word(std::string_view text);

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment_value(const char* name);

/// The number that makes up the whole of `text`.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc{} || end != last) return std::nullopt;
  return number;
}

}  // namespace ringside
