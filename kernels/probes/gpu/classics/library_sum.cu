#include "kernels/probes/gpu/classics/library_sum.hpp"

#include <cub/device/device_reduce.cuh>

namespace ringside::probes {
namespace {

/// With no workspace, it only sets `bytes`. A 32-bit count gets CUB's faster kernel.
void reduce(void* workspace, std::size_t& bytes, const float* input, std::size_t count,
            float* total, cudaStream_t stream) {
  check(cub::DeviceReduce::Sum(workspace, bytes, input, total, static_cast<int>(count), stream),
        "sum with CUB");
}

}  // namespace

std::size_t library_sum_workspace_bytes(std::size_t count) {
  std::size_t bytes = 0;
  reduce(nullptr, bytes, nullptr, count, nullptr, nullptr);
  return bytes;
}

void library_sum(const DeviceBuffer<float>& input, float* total,
                 const DeviceBuffer<std::byte>& workspace, cudaStream_t stream) {
  std::size_t bytes = workspace.bytes();
  reduce(workspace.data(), bytes, input.data(), input.size(), total, stream);
}

}  // namespace ringside::probes
