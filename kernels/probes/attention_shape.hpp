#pragma once

#include <algorithm>
#include <cstddef>

#include "core/host_device.hpp"

namespace ringside::probes {

inline constexpr int head_size = 128;

/// A latent (MLA) cache keeps one row for each token, which all heads share: the compressed keys
/// and values, then the key's rotary part.
inline constexpr int latent_size = 512;
inline constexpr int rotary_size = 64;

/// A paged cache keeps this many tokens together.
inline constexpr int page_tokens = 16;

struct KeyRange {
  int first = 0;
  int end = 0;
};

/// Queries and outputs are stored as [batch][heads][queries][size], keys and values as
/// [batch][kv_heads][keys][size].
struct AttentionShape {
  int batch = 1;
  int heads = 1;
  int kv_heads = 1;  ///< Each serves a group of neighbouring heads.
  int queries = 1;
  int keys = 1;
  /// The last query stands at the last key, and none sees past its own. So with more queries than
  /// keys, the first ones see nothing, and their output is zero.
  bool causal = false;
  int window = 0;  ///< With `causal`: the most keys that a query sees, or 0 for no limit.
  bool latent = false;

  [[nodiscard]] RINGSIDE_HOST_DEVICE constexpr int group() const { return heads / kv_heads; }
  [[nodiscard]] RINGSIDE_HOST_DEVICE constexpr int key_size() const {
    return latent ? latent_size + rotary_size : head_size;
  }
  [[nodiscard]] RINGSIDE_HOST_DEVICE constexpr int value_size() const {
    return latent ? latent_size : head_size;
  }
  [[nodiscard]] RINGSIDE_HOST_DEVICE constexpr std::size_t query_rows() const {
    return static_cast<std::size_t>(batch) * heads * queries;
  }
  [[nodiscard]] RINGSIDE_HOST_DEVICE constexpr std::size_t key_rows() const {
    return static_cast<std::size_t>(batch) * kv_heads * keys;
  }

  [[nodiscard]] RINGSIDE_HOST_DEVICE constexpr KeyRange visible_keys(int query) const {
    if (!causal) return {0, keys};
    const int end = std::min(std::max(query + keys - queries + 1, 0), keys);
    return {window > 0 ? std::max(end - window, 0) : 0, end};
  }
};

}  // namespace ringside::probes
