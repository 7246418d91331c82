#include "kernels/probes/gpu/parts/tensor_map.hpp"

#include <array>
#include <string>

#include "core/error.hpp"
#include "cuda/gpu/check.hpp"

namespace ringside::probes {
namespace {

using Encode = decltype(cuTensorMapEncodeTiled);

/// Through the runtime, since linking the driver would keep the program from starting without it.
Encode* find_encoder() {
  constexpr const char* name = "cuTensorMapEncodeTiled";
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr);
#endif
  check(status, "look into the driver");
  if (address == nullptr) throw SetupError(std::string("the driver lacks ") + name);
  return reinterpret_cast<Encode*>(address);
}

}  // namespace

CUtensorMap make_tensor_map(const void* data, std::uint64_t matrices, std::uint64_t rows,
                            std::uint64_t columns, std::uint32_t panel_rows) {
  static Encode* const encode = find_encoder();
  const std::uint64_t row_bytes = 2 * columns;
  const std::array<cuuint64_t, 3> extents{columns, rows, matrices};
  const std::array<cuuint64_t, 2> pitch_bytes{row_bytes, rows * row_bytes};
  const std::array<cuuint32_t, 3> panel{panel_columns, panel_rows, 1};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, extents.size(), const_cast<void*>(data),
             extents.data(), pitch_bytes.data(), panel.data(), steps.data(),
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw SetupError("CUDA failed (describe a tensor): driver error " + std::to_string(status));
  }
  return map;
}

}  // namespace ringside::probes
