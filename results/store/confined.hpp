#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

// A damaged file can crash HDF5, make it loop or make it take all memory. So a child process
// reads it, under limits, and sends its parent plain blocks of bytes.

namespace ringside::store {

/// Why a file cannot be read, to follow "cannot read FILE: ".
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using SendBlock = std::function<void(std::string_view)>;

class ConfinedReader {
 public:
  /// Starts `read` in a child. It must send a block every few seconds of processor time.
  explicit ConfinedReader(const std::function<void(const SendBlock&)>& read);
  ~ConfinedReader();
  ConfinedReader(const ConfinedReader&) = delete;
  ConfinedReader& operator=(const ConfinedReader&) = delete;

  /// The next block, valid until the next call. Throws Unreadable if the child threw or died.
  std::string_view receive();

 private:
  void receive_bytes(void* target, std::size_t bytes) const;

  pid_t child_ = -1;
  int pipe_ = -1;
  std::string block_;
};

}  // namespace ringside::store
