#pragma once

#include "kernels/probes/gpu/matmul/products.cuh"
#include "kernels/probes/gpu/parts/mma.cuh"

/// What happens to a sum on its way to memory. It is still in a register, so a bias and an
/// activation applied here move no bytes.
namespace ringside::probes {

/// The tanh approximation.
__device__ inline float gelu(float x) {
  float bend = x * (0.7978845608F + 0.0356774081F * x * x);
#if __CUDA_ARCH__ >= 750
  asm("tanh.approx.f32 %0, %0;" : "+f"(bend));
#else
  bend = tanhf(bend);
#endif
  return fmaf(0.5F * x, bend, 0.5F * x);
}

__device__ inline void store_sum(const Product& product, int row, int column, float sum) {
  if (row >= product.m || column >= product.n) return;
  if (product.bias != nullptr) sum = gelu(sum + __bfloat162float(product.bias[column]));
  product.c[static_cast<std::size_t>(row) * product.n + column] = __float2bfloat16(sum);
}

/// Among each four lanes, gives lane i everyone's pairs[i], in the order of the lanes.
__device__ inline uint4 exchange_in_quad(std::uint32_t (&pairs)[4]) {
#pragma unroll
  for (int distance = 1; distance <= 2; distance *= 2) {
    const bool upper = (lane() & distance) != 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if ((i & distance) != 0) continue;
      const auto got = __shfl_xor_sync(~0U, upper ? pairs[i] : pairs[i + distance], distance);
      pairs[i] = upper ? got : pairs[i];
      pairs[i + distance] = upper ? pairs[i + distance] : got;
    }
  }
  return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

/// The biases of a warp's columns, dealt out among its lanes. Load them before the products, which
/// then hide the wait.
template <int fragments>
class WarpBiases {
 public:
  __device__ WarpBiases(const Product& product, int column) {
    if (product.bias == nullptr) return;
    const auto* const all = reinterpret_cast<const std::uint32_t*>(product.bias);
#pragma unroll
    for (int i = 0; i < fragments / 8; ++i) {
      pairs_[i] = all[min(column / 2 + i * warp_size + lane(), product.n / 2 - 1)];
    }
  }

  /// Those of this lane's two columns in a fragment. All lanes call it together.
  __device__ float2 operator[](int fragment) const {
    return unpack(__shfl_sync(~0U, pairs_[fragment / 8], fragment % 8 * 4 + lane() % 4));
  }

 private:
  std::uint32_t pairs_[fragments / 8] = {};
};

/// Stores a warp's 16 rows of sums, whose corner is at `row` and `column`. A lane holds only two
/// neighbours of each fragment, so the lanes trade until each can store eight at once.
template <int fragments>
__device__ void store_sums(const Product& product, int row, int column,
                           const Sums (&sums)[fragments], const WarpBiases<fragments>& biases) {
#pragma unroll
  for (int first = 0; first < fragments; first += 4) {
    std::uint32_t pairs[2][4];
    if (product.bias == nullptr) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Sums& sum = sums[first + i];
        pairs[0][i] = pack(sum[0], sum[1]);
        pairs[1][i] = pack(sum[2], sum[3]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Sums& sum = sums[first + i];
        const float2 bias = biases[first + i];
        pairs[0][i] = pack(gelu(sum[0] + bias.x), gelu(sum[1] + bias.y));
        pairs[1][i] = pack(gelu(sum[2] + bias.x), gelu(sum[3] + bias.y));
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint4 eight = exchange_in_quad(pairs[half]);
      const int own_row = row + 8 * half + fragment_row();
      const int own_column = column + 8 * (first + lane() % 4);
      if (own_row < product.m && own_column < product.n) {
        *reinterpret_cast<uint4*>(product.c + static_cast<std::size_t>(own_row) * product.n +
                                  own_column) = eight;
      }
    }
  }
}

}  // namespace ringside::probes
