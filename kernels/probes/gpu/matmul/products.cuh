#pragma once

#include <cuda_runtime_api.h>

#include "kernels/probes/gpu/parts/bf16.cuh"

namespace ringside::probes {

/// C = A B', or GELU(A B' + bias) if there is a bias. A is m by k, B is n by k, and 8 divides n
/// and k.
struct Product {
  const bf16* a;
  const bf16* b;
  const bf16* bias;
  bf16* c;
  int m;
  int n;
  int k;
};

// From plain to tuned. Each reuses a loaded value more often than the one before.
void multiply_naive(const Product& product, cudaStream_t stream);
void multiply_tiled(const Product& product, cudaStream_t stream);
void multiply_mma(const Product& product, cudaStream_t stream);
void multiply_wgmma(const Product& product, cudaStream_t stream);

/// Adds the bias to C and applies GELU, as a pass of its own.
void apply_bias_gelu(const Product& product, cudaStream_t stream);

}  // namespace ringside::probes
