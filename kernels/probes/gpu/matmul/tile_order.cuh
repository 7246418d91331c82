#pragma once

#include "core/arithmetic.hpp"
#include "kernels/probes/gpu/matmul/products.cuh"

namespace ringside::probes {

/// Numbers the tiles of C down narrow bands, not along whole rows. The tiles in progress at any
/// moment then form a near square, and find most of their rows of A and B in the L2 cache.
template <int tile_m, int tile_n>
class TileOrder {
 public:
  struct Corner {
    int row;
    int column;
  };

  __host__ __device__ explicit TileOrder(const Product& product)
      : down_(divide_up(product.m, tile_m)), across_(divide_up(product.n, tile_n)) {}

  [[nodiscard]] __host__ __device__ int tiles() const { return down_ * across_; }

  __device__ Corner operator[](int tile) const {
    constexpr int band = 16;
    const int top = tile / (band * across_) * band;
    const int height = min(band, down_ - top);
    const int within = tile - top * across_;
    return {(top + within % height) * tile_m, within / height * tile_n};
  }

 private:
  int down_;
  int across_;
};

}  // namespace ringside::probes
