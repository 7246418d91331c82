#pragma once

#include <cstddef>

#include "cuda/gpu/memory.hpp"

/// CUB's sum, in a file of its own because its headers are slow to compile.
namespace ringside::probes {

std::size_t library_sum_workspace_bytes(std::size_t count);

void library_sum(const DeviceBuffer<float>& input, float* total,
                 const DeviceBuffer<std::byte>& workspace, cudaStream_t stream);

}  // namespace ringside::probes
