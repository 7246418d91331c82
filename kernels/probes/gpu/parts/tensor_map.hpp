#pragma once

#include <cuda.h>

#include <cstdint>

namespace ringside::probes {

/// Hopper's copy engine moves panels of this many bf16 columns: 128 bytes, the span of its swizzle.
inline constexpr int panel_columns = 64;

/// Describes dense bf16 matrices, one after another, to the copy engine, which will fetch panels
/// of `panel_rows` from them. What a panel has beyond its matrix's edge becomes zero.
CUtensorMap make_tensor_map(const void* data, std::uint64_t matrices, std::uint64_t rows,
                            std::uint64_t columns, std::uint32_t panel_rows);

}  // namespace ringside::probes
