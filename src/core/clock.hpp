#pragma once

#include <chrono>
#include <thread>

namespace ringside {

/// Seconds on a clock that only goes forward. It is not comparable between hosts.
inline double monotonic_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void sleep_s(double duration_s) {
  std::this_thread::sleep_for(std::chrono::duration<double>(duration_s));
}

}  // namespace ringside
