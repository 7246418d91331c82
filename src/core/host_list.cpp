#include "core/host_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <compare>
#include <cstdint>
#include <iterator>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace ringside {
namespace {

constexpr std::size_t longest_host_name = 255;
constexpr std::size_t most_digits = 18;  // so that a number and its successor fit 64 bits
constexpr std::string_view digits = "0123456789";
constexpr std::string_view separators = ", \t\r\n";

std::string padded(std::uint64_t number, std::size_t width) {
  return fmt::format("{:0{}}", number, width);
}

/// "08-12": every number from `first` to `last`, with at least `width` digits.
struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;
};

/// "n[1-4,7]": some text, then a choice of numbers unless `ranges` is empty.
struct Piece {
  std::string_view text;
  std::vector<Range> ranges;
};

using Pattern = std::vector<Piece>;

/// Reads a whole list before any of it is expanded, so that one too long is refused at once.
class ListReader {
 public:
  explicit ListReader(std::string_view list) : list_(list), rest_(list) {}

  std::vector<Pattern> patterns() {
    std::vector<Pattern> all;
    std::uint64_t hosts = 0;
    while (!rest_.empty()) {
      if (at_separator()) {
        rest_.remove_prefix(1);
        continue;
      }
      Pattern& pattern = all.emplace_back();
      while (!rest_.empty() && !at_separator()) pattern.push_back(piece());
      hosts = within_limit(hosts + host_count(pattern));
    }
    return all;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("the host list {} {}", in_quotes(list_), cause));
  }

  [[nodiscard]] bool at_separator() const {
    return separators.find(rest_.front()) != std::string_view::npos;
  }

  [[nodiscard]] std::uint64_t within_limit(std::uint64_t hosts) const {
    if (hosts > most_listed_hosts) refuse(fmt::format("names over {} hosts", most_listed_hosts));
    return hosts;
  }

  [[nodiscard]] std::uint64_t host_count(const Pattern& pattern) const {
    std::uint64_t hosts = 1;
    std::size_t length = 0;
    for (const Piece& piece : pattern) {
      std::uint64_t choices = piece.ranges.empty() ? 1 : 0;
      std::size_t widest = 0;
      for (const Range& range : piece.ranges) {
        choices = within_limit(choices + (range.last - range.first + 1));
        widest = std::max(widest, padded(range.last, range.width).size());
      }
      hosts = within_limit(hosts * choices);
      length += piece.text.size() + widest;
    }
    if (length > longest_host_name) {
      refuse(fmt::format("has a name of over {} characters", longest_host_name));
    }
    return hosts;
  }

  Piece piece() {
    Piece piece{rest_.substr(0, rest_.find_first_of("[], \t\r\n")), {}};
    if (std::ranges::any_of(piece.text, [](unsigned char c) { return c < '!' || c > '~'; })) {
      refuse("has a character that no host name has");
    }
    rest_.remove_prefix(piece.text.size());
    if (rest_.starts_with(']')) refuse("has a ']' without a '['");
    if (!rest_.starts_with('[')) return piece;

    const std::size_t close = rest_.find(']');
    if (close == std::string_view::npos) refuse("has a '[' without a ']'");
    for (const std::string_view text : split(rest_.substr(1, close - 1), ',')) {
      piece.ranges.push_back(range(trim(text)));
    }
    rest_.remove_prefix(close + 1);
    return piece;
  }

  [[nodiscard]] Range range(std::string_view text) const {
    const std::size_t dash = text.find('-');
    const std::string_view low = text.substr(0, dash);
    const std::string_view high = dash == std::string_view::npos ? low : text.substr(dash + 1);
    const auto first = parse_number<std::uint64_t>(low);
    const auto last = parse_number<std::uint64_t>(high);
    if (!first || !last || *last < *first || std::max(low.size(), high.size()) > most_digits) {
      refuse(fmt::format("has {} where a number or a rising range belongs", in_quotes(text)));
    }
    return {*first, *last, low.size()};
  }

  std::string_view list_;
  std::string_view rest_;
};

std::vector<std::string> expand(const Pattern& pattern) {
  std::vector<std::string> names{""};
  for (const Piece& piece : pattern) {
    std::vector<std::string> longer;
    for (std::string& name : names) {
      name += piece.text;
      for (const Range& range : piece.ranges) {
        for (std::uint64_t number = range.first; number <= range.last; ++number) {
          longer.push_back(name + padded(number, range.width));
        }
      }
    }
    if (!piece.ranges.empty()) names = std::move(longer);
  }
  return names;
}

/// A name cut before its last digits. Older versions of Slurm take no text after a bracket, so
/// only these digits are folded into ranges.
struct NumberedName {
  std::string_view prefix;
  std::size_t width = 0;  ///< 0 if the name does not end in a number
  std::uint64_t number = 0;

  auto operator<=>(const NumberedName&) const = default;
};

NumberedName numbered(std::string_view name) {
  const std::size_t start = name.find_last_not_of(digits) + 1;
  const std::size_t width = name.size() - start;
  const auto number = parse_number<std::uint64_t>(name.substr(start));
  if (!number || width > most_digits) return {name, 0, 0};
  return {name.substr(0, start), width, *number};
}

void append(Pattern& pieces, const NumberedName& name) {
  if (name.width == 0) {
    pieces.push_back({name.prefix, {}});
    return;
  }
  if (pieces.empty() || pieces.back().text != name.prefix || pieces.back().ranges.empty()) {
    pieces.push_back({name.prefix, {}});
  }
  std::vector<Range>& ranges = pieces.back().ranges;
  if (!ranges.empty() &&
      padded(ranges.back().last + 1, ranges.back().width) == padded(name.number, name.width)) {
    ++ranges.back().last;
  } else {
    ranges.push_back({name.number, name.number, name.width});
  }
}

std::string written(const Piece& piece) {
  std::vector<std::string> ranges;
  for (const Range& range : piece.ranges) {
    std::string& text = ranges.emplace_back(padded(range.first, range.width));
    if (range.last != range.first) text += "-" + padded(range.last, range.width);
  }
  const std::string numbers = join(ranges, ",");
  if (numbers.find_first_not_of(digits) == std::string::npos) {
    return fmt::format("{}{}", piece.text, numbers);
  }
  return fmt::format("{}[{}]", piece.text, numbers);
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) {
  std::vector<std::string> hosts;
  for (const Pattern& pattern : ListReader(list).patterns()) {
    std::ranges::move(expand(pattern), std::back_inserter(hosts));
  }
  return hosts;
}

std::string compress_host_list(const std::vector<std::string>& hosts) {
  std::set<NumberedName> names;
  for (const std::string& host : hosts) {
    if (!host.empty()) names.insert(numbered(host));
  }
  Pattern pieces;
  for (const NumberedName& name : names) append(pieces, name);

  std::vector<std::string> parts;
  std::ranges::transform(pieces, std::back_inserter(parts), written);
  return join(parts, ",");
}

}  // namespace ringside
