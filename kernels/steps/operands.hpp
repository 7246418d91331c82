#pragma once

// Every step is a list of kernels, and every kernel is a formula over one element of each of its
// operands. The operands say how memory is used, so they also give the kernel's traffic. A fused
// and an unfused kernel differ only in formula and operands: the same loop runs both.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/host_device.hpp"
#include "harness/bf16.hpp"
#include "kernels/steps/dropout.hpp"

namespace ringside::steps {

/// The elements that one block of GPU threads takes from a tensor.
inline constexpr std::size_t tile_elements = 2048;

struct TensorExtent {
  std::size_t count = 0;
  std::size_t first_tile = 0;  ///< The tiles of all tensors before it.
};

/// The lengths of the tensors that one launch covers. A single tensor needs no table.
struct TensorSizes {
  std::size_t elements = 0;
  std::size_t tiles = 0;
  int tensors = 1;
  const TensorExtent* table = nullptr;

  static TensorSizes single(std::size_t count) {
    return {.elements = count, .tiles = (count + tile_elements - 1) / tile_elements};
  }
  RINGSIDE_HOST_DEVICE TensorExtent operator[](int tensor) const {
    return tensors == 1 ? TensorExtent{elements, 0} : table[tensor];
  }
};

/// The last index below `count` for which `starts_before` holds; it must hold for 0.
template <typename Predicate>
RINGSIDE_HOST_DEVICE int last_that(int count, const Predicate& starts_before) {
  int low = 0;
  while (count > 1) {
    const int half = count / 2;
    if (starts_before(low + half)) low += half;
    count -= half;
  }
  return low;
}

/// Where each tensor starts. A single tensor needs no table.
template <typename T>
struct TensorList {
  T* first = nullptr;
  T* const* table = nullptr;

  RINGSIDE_HOST_DEVICE T* operator[](int tensor) const {
    return tensor == 0 ? first : table[tensor];
  }
};

/// The elements that one thread holds at a time: `packs` runs of `width`, `stride` apart. `Unit`
/// is the kind of processor, which moves a run in one access.
template <typename ProcessorUnit, int run_width, int run_count>
struct Lanes {
  using Unit = ProcessorUnit;
  static constexpr int width = run_width;
  static constexpr int packs = run_count;
  static constexpr int count = width * packs;

  std::size_t first = 0;  ///< A multiple of `width`.
  std::size_t stride = 0;

  [[nodiscard]] RINGSIDE_HOST_DEVICE std::size_t start(int pack) const {
    return first + pack * stride;
  }
};

/// What becomes of data after it is loaded, which tells a processor how to cache it.
enum class Afterwards { unused, read_again, overwritten };

/// What an operand leaves undone.
struct Operand {
  static constexpr int element_bytes = 0;  ///< In memory.
  static constexpr int bytes_moved = 0;    ///< For each element.

  /// Whether runs of `width` elements can be moved whole.
  [[nodiscard]] RINGSIDE_HOST_DEVICE bool allows(int /*width*/) const { return true; }
  template <typename Where>
  RINGSIDE_HOST_DEVICE void load(const Where& /*lanes*/, float* /*values*/) const {}
  template <typename Where>
  RINGSIDE_HOST_DEVICE void store(const Where& /*lanes*/, const float* /*values*/) const {}
};

template <typename T>
RINGSIDE_HOST_DEVICE bool is_aligned(const T* start, int width) {
  return reinterpret_cast<std::uintptr_t>(start) % (width * sizeof(T)) == 0;
}

/// Loads and stores its first tensor: `in_tensor` makes any other the first.
template <typename T, bool reads, bool writes>
struct Array {
  static constexpr int element_bytes = sizeof(T);
  static constexpr int bytes_moved = (reads && writes ? 2 : 1) * element_bytes;
  static constexpr Afterwards afterwards = writes ? Afterwards::overwritten : Afterwards::unused;

  TensorList<T> tensors;

  [[nodiscard]] RINGSIDE_HOST_DEVICE bool allows(int width) const {
    return is_aligned(tensors.first, width);
  }
  template <typename Where>
  RINGSIDE_HOST_DEVICE void load(const Where& lanes, float* values) const {
    for (int pack = 0; reads && pack < Where::packs; ++pack) {
      Where::Unit::template load<Where::width, afterwards>(tensors.first + lanes.start(pack),
                                                           values + pack * Where::width);
    }
  }
  template <typename Where>
  RINGSIDE_HOST_DEVICE void store(const Where& lanes, const float* values) const {
    for (int pack = 0; writes && pack < Where::packs; ++pack) {
      Where::Unit::template store<Where::width>(tensors.first + lanes.start(pack),
                                                values + pack * Where::width);
    }
  }
};

template <typename T, bool reads, bool writes>
RINGSIDE_HOST_DEVICE Array<T, reads, writes> in_tensor(const Array<T, reads, writes>& array,
                                                       int tensor) {
  return {{array.tensors[tensor]}};
}
template <typename Other>
RINGSIDE_HOST_DEVICE Other in_tensor(const Other& operand, int /*tensor*/) {
  return operand;
}

template <typename T>
Array<T, true, false> reading(TensorList<T> tensors) {
  return {tensors};
}
template <typename T>
Array<T, false, true> writing(TensorList<T> tensors) {
  return {tensors};
}
template <typename T>
Array<T, true, true> updating(TensorList<T> tensors) {
  return {tensors};
}

/// One row, repeated down a matrix. It stays in cache, so it moves no bytes.
struct Bias : Operand {
  const Bf16* row;
  std::size_t columns;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): operands bind statically.
  [[nodiscard]] RINGSIDE_HOST_DEVICE bool allows(int width) const {
    return columns % width == 0 && is_aligned(row, width);
  }
  template <typename Where>
  RINGSIDE_HOST_DEVICE void load(const Where& lanes, float* values) const {
    for (int pack = 0; pack < Where::packs; ++pack) {
      // Counted in runs, both numbers mostly fit 32 bits, where division is far cheaper.
      const std::size_t run = lanes.start(pack) / Where::width % (columns / Where::width);
      Where::Unit::template load<Where::width, Afterwards::read_again>(
          row + run * Where::width, values + pack * Where::width);
    }
  }
};

/// Dropout's factor for each element, made from its position.
struct Mask : Operand {
  Dropout dropout;

  template <typename Where>
  RINGSIDE_HOST_DEVICE void load(const Where& lanes, float* values) const {
    constexpr int draws = Dropout::draws_per_block;
    static_assert(draws % Where::width == 0);
    for (int pack = 0; pack < Where::packs; ++pack) {
      const PhiloxBlock block = dropout.block_at(lanes.start(pack));
      const int first = Where::width == draws ? 0 : static_cast<int>(lanes.start(pack) % draws);
      for (int k = 0; k < Where::width; ++k) {
        values[pack * Where::width + k] = dropout.factor(block, first + k);
      }
    }
  }
};

/// The last operand of a reduction: adds what the formula gave to one sum for each place in a run.
struct Sums : Operand {
  float* sums;

  template <typename Where>
  RINGSIDE_HOST_DEVICE void store(const Where& /*lanes*/, const float* values) const {
    for (int k = 0; k < Where::count; ++k) sums[k % Where::width] += values[k];
  }
};

/// A formula that always runs.
struct Formula {
  /// Called once before any element. False leaves them all as they are.
  RINGSIDE_HOST_DEVICE bool begin() { return true; }
};

template <typename Where, typename Rule, std::size_t... slots, typename... Operands>
RINGSIDE_HOST_DEVICE void evaluate_slots(const Where& lanes, const Rule& formula,
                                         std::index_sequence<slots...> /*slots*/,
                                         const Operands&... operands) {
  float values[sizeof...(Operands)][Where::count] = {};
  (operands.load(lanes, values[slots]), ...);
  for (int k = 0; k < Where::count; ++k) formula(values[slots][k]...);
  (operands.store(lanes, values[slots]), ...);
}

/// Applies `formula` to the elements of `lanes`. All loads are in flight before the first use.
template <typename Where, typename Rule, typename... Operands>
RINGSIDE_HOST_DEVICE void evaluate(const Where& lanes, const Rule& formula,
                                   const Operands&... operands) {
  evaluate_slots(lanes, formula, std::index_sequence_for<Operands...>{}, operands...);
}

}  // namespace ringside::steps
