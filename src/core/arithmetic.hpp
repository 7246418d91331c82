#pragma once

#include <cstdint>
#include <type_traits>

#include "core/host_device.hpp"

namespace ringside {

template <typename T>
RINGSIDE_HOST_DEVICE constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
RINGSIDE_HOST_DEVICE constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Scrambles a counter with the SplitMix64 finalizer. Test data made from it can be recomputed
/// at any position, on the host or in a kernel.
RINGSIDE_HOST_DEVICE constexpr std::uint64_t scramble(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15ULL;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebULL;
  return value ^ (value >> 31U);
}

/// A value in [-1, 1) that depends on both arguments.
RINGSIDE_HOST_DEVICE constexpr float signed_unit(std::uint64_t seed, std::uint64_t position) {
  return static_cast<float>(scramble(scramble(seed) + position) >> 40U) * 0x1p-23F - 1.0F;
}

}  // namespace ringside
