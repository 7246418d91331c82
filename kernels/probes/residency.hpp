#pragma once

#include <string_view>

namespace ringside::probes {

/// The metric that the occupancy sweep predicts from: the bytes that all resident threads ask for.
inline constexpr const char* bytes_in_flight = "bytes_in_flight";

/// What one multiprocessor has to share among blocks.
struct Multiprocessor {
  int threads = 0;
  int blocks = 0;
  int registers = 0;
  int shared_bytes = 0;
  int reserved_bytes_per_block = 0;  ///< Shared memory that the driver keeps.
};

struct BlockNeeds {
  int threads = 0;
  int registers_per_thread = 0;
  int shared_bytes = 0;
};

struct Residency {
  int blocks = 0;
  std::string_view limited_by;  ///< "threads", "blocks", "registers" or "shared memory".
};

/// How many blocks fit on a multiprocessor at once, and what runs out first.
Residency residency_of(const BlockNeeds& block, const Multiprocessor& room);

}  // namespace ringside::probes
