#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/host_device.hpp"

namespace ringside::overlap {

/// A matrix of weights, `outputs` by `inputs`. Both are multiples of `width_unit`.
struct Linear {
  std::size_t inputs = 0;
  std::size_t outputs = 0;

  [[nodiscard]] RINGSIDE_HOST_DEVICE std::size_t weights() const { return inputs * outputs; }
};

inline constexpr int width_unit = 64;

/// The matrix products of a transformer. They hold nearly all of its parameters and its work.
struct Model {
  std::string name;
  std::size_t tokens = 0;      ///< In one rank's batch.
  std::vector<Linear> layers;  ///< In the order of the backward pass.

  [[nodiscard]] std::size_t parameters() const;
};

inline constexpr std::array<std::string_view, 3> model_presets{"gpt2", "7b-layer", "small"};

/// `name` is one of model_presets.
Model preset_model(std::string_view name);

/// `blocks` of attention's projections and a feed-forward network four times as wide.
Model transformer_model(int blocks, std::size_t hidden, std::size_t tokens);

/// The gradients, laid end to end in the order in which they are made, and cut into buckets of one
/// size. Each bucket is one equal shard for each rank; padding at the end makes the last one so.
struct Buckets {
  std::size_t elements = 0;  ///< With the padding.
  std::size_t bucket_elements = 0;
  int ranks = 1;

  Buckets(std::size_t parameters, std::uint64_t bucket_bytes, int rank_count);

  [[nodiscard]] int count() const;
  [[nodiscard]] RINGSIDE_HOST_DEVICE std::size_t first(std::size_t bucket) const {
    return bucket * bucket_elements;
  }
  [[nodiscard]] RINGSIDE_HOST_DEVICE std::size_t size(std::size_t bucket) const {
    const std::size_t left = elements - first(bucket);
    return left < bucket_elements ? left : bucket_elements;
  }
  [[nodiscard]] RINGSIDE_HOST_DEVICE std::size_t shard_size(std::size_t bucket) const {
    return size(bucket) / ranks;
  }
  [[nodiscard]] RINGSIDE_HOST_DEVICE int owner(std::size_t element) const {
    return static_cast<int>(element % bucket_elements / shard_size(element / bucket_elements));
  }
};

}  // namespace ringside::overlap
