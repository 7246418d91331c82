#pragma once

#include <cuda_runtime_api.h>

#include "kernels/probes/attention_shape.hpp"
#include "kernels/probes/gpu/parts/bf16.cuh"

namespace ringside::probes {

/// output = softmax(scale * queries keys', masked) values
struct AttentionTensors {
  AttentionShape shape;
  float scale;
  const bf16* queries;
  const bf16* keys;
  const bf16* values;  ///< In a latent cache, the keys again: each row starts with its values.
  bf16* output;
};

void attend_flash_mma(const AttentionTensors& tensors, cudaStream_t stream);
void attend_flash_wgmma(const AttentionTensors& tensors, cudaStream_t stream);

}  // namespace ringside::probes
