#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ringside::logs {

/// Fills the start of a buffer, and gives the number of bytes: 0 at the end.
using ByteSource = std::function<std::size_t(char* buffer, std::size_t room)>;

/// The bytes of a file, or of standard input for "-", unpacked if they are gzip's. It and the
/// source throw InputError.
ByteSource open_log(const std::string& path);

/// A log's text, a piece at a time. All that matters in a log is ASCII, so dropping zero bytes and
/// byte order marks reads UTF-8, UTF-16 and UTF-32 alike, also where one was appended to another.
class LogText {
 public:
  explicit LogText(ByteSource source);

  /// The next line, valid until the text moves on. A very long one comes in parts.
  std::optional<std::string_view> peek_line();
  /// The text from the start of that line, to well past its end.
  [[nodiscard]] std::string_view ahead() const { return std::string_view(buffer_).substr(next_); }
  /// Moves past that line.
  void skip_line();

  bool at_end() {
    if (next_ == buffer_.size()) look_ahead(1);
    return next_ == buffer_.size();
  }
  std::optional<char> peek_byte() {
    return at_end() ? std::nullopt : std::optional(buffer_[next_]);
  }
  /// Moves past that byte.
  void skip_byte() { line_number_ += buffer_[next_++] == '\n' ? 1 : 0; }

  /// Of the line ahead, from 1.
  [[nodiscard]] std::size_t line_number() const { return line_number_; }

 private:
  void look_ahead(std::size_t bytes);

  ByteSource source_;
  bool drained_ = false;
  std::string buffer_;
  std::size_t next_ = 0;
  std::size_t line_bytes_ = 0;
  std::size_t line_number_ = 1;
};

/// `line` without colour codes, and with ASCII for the spaces and minus signs of a paste. The
/// result lies in `line` or in `spare`.
std::string_view plain_line(std::string_view line, std::string& spare);

}  // namespace ringside::logs
