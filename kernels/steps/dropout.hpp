#pragma once

#include <cstdint>

#include "core/host_device.hpp"

namespace ringside::steps {

struct PhiloxBlock {
  std::uint32_t words[4];
};

/// Philox4x32-10 (Salmon et al., 2011): 128 random bits from a counter and a key. cuRAND has it
/// too, but not in a build without CUDA.
RINGSIDE_HOST_DEVICE constexpr PhiloxBlock philox(PhiloxBlock block, std::uint64_t key) {
  auto key_low = static_cast<std::uint32_t>(key);
  auto key_high = static_cast<std::uint32_t>(key >> 32U);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t left = std::uint64_t{0xd2511f53U} * block.words[0];
    const std::uint64_t right = std::uint64_t{0xcd9e8d57U} * block.words[2];
    block = {{static_cast<std::uint32_t>(right >> 32U) ^ block.words[1] ^ key_low,
              static_cast<std::uint32_t>(right),
              static_cast<std::uint32_t>(left >> 32U) ^ block.words[3] ^ key_high,
              static_cast<std::uint32_t>(left)}};
    key_low += 0x9e3779b9U;
    key_high += 0xbb67ae85U;
  }
  return block;
}

/// A dropout mask that is never stored. Element i draws 16 bits of the block with counter i / 8,
/// so any kernel, forward or backward, finds the same mask however it divides the work.
class Dropout {
 public:
  static constexpr int draws_per_block = 8;

  Dropout(double rate, std::uint64_t key)
      : key_(key),
        threshold_(static_cast<std::uint32_t>(rate * draw_values)),
        kept_factor_(static_cast<float>(draw_values / (draw_values - threshold_))) {}

  [[nodiscard]] RINGSIDE_HOST_DEVICE PhiloxBlock block_at(std::uint64_t element) const {
    const std::uint64_t counter = element / draws_per_block;
    return philox(
        {{static_cast<std::uint32_t>(counter), static_cast<std::uint32_t>(counter >> 32U), 0, 0}},
        key_);
  }

  /// 0 for a dropped element, and 1 / (1 - rate) for a kept one.
  [[nodiscard]] RINGSIDE_HOST_DEVICE float factor(const PhiloxBlock& block, int draw) const {
    // Choosing by comparison keeps the block in registers when `draw` is not a constant.
    const std::uint32_t early = draw < 2 ? block.words[0] : block.words[1];
    const std::uint32_t late = draw < 6 ? block.words[2] : block.words[3];
    const std::uint32_t word = draw < 4 ? early : late;
    const std::uint32_t on_top = draw % 2 == 0 ? word << 16U : word;
    return on_top >= threshold_ << 16U ? kept_factor_ : 0.0F;
  }

  [[nodiscard]] RINGSIDE_HOST_DEVICE float factor_at(std::uint64_t element) const {
    return factor(block_at(element), static_cast<int>(element % draws_per_block));
  }

 private:
  static constexpr double draw_values = 65536;

  std::uint64_t key_;
  std::uint32_t threshold_;
  float kept_factor_;
};

}  // namespace ringside::steps
