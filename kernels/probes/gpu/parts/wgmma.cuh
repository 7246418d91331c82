#pragma once

#include "kernels/probes/gpu/parts/tma.cuh"

/// Hopper's tensor cores. A warpgroup of four warps starts a product of 64 rows, which reads its
/// operands straight from shared memory while the warps go on. Warp w gets rows 16w to 16w + 15,
/// as a row of the same Sums that mma.cuh describes.
namespace ringside::probes {

/// A kernel's body stands in `if constexpr (compiling_for_hopper)`, and is empty for other cards.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
constexpr bool compiling_for_hopper = true;
#else
constexpr bool compiling_for_hopper = false;
#endif

inline constexpr int warpgroup_warps = 4;
inline constexpr int warpgroup_rows = 64;

/// Tells the tensor cores where an operand begins, and how it is laid out. Only an operand that is
/// summed down its columns spans several panels; those follow each other in memory.
template <int rows>
__device__ std::uint64_t descriptor(const Panel<rows>& panel, int row, int column) {
  constexpr std::uint64_t next_panel = sizeof(panel) / 16;
  constexpr std::uint64_t next_eight_rows = 8 * sizeof(panel.values[0]) / 16;
  constexpr std::uint64_t swizzle_128_bytes = 1;
  const std::uint64_t start = (shared_address(&panel.values[row][column]) & 0x3ffffU) / 16;
  return start | next_panel << 16U | next_eight_rows << 32U | swizzle_128_bytes << 62U;
}

/// Keeps the compiler from moving a use of `sums` across this point.
template <int fragments>
__device__ void pin(Sums (&sums)[fragments]) {
#pragma unroll
  for (int i = 0; i < 4 * fragments; ++i) asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
}

/// Products come in batches, between these two calls.
template <int fragments>
__device__ void begin_products(Sums (&sums)[fragments]) {
  pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ inline void end_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until only the newest `pending` batches may still be running. Pin the sums afterwards.
template <int pending>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// The instruction names each of its registers.
#define RINGSIDE_SUMS_1(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define RINGSIDE_SUMS_4(i) \
  RINGSIDE_SUMS_1(i), RINGSIDE_SUMS_1((i) + 1), RINGSIDE_SUMS_1((i) + 2), RINGSIDE_SUMS_1((i) + 3)
#define RINGSIDE_SUMS_16(i) \
  RINGSIDE_SUMS_4(i), RINGSIDE_SUMS_4((i) + 4), RINGSIDE_SUMS_4((i) + 8), RINGSIDE_SUMS_4((i) + 12)
#define RINGSIDE_FIRST_64                                                                      \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, " \
  "%38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, " \
  "%56, %57, %58, %59, %60, %61, %62, %63"
#define RINGSIDE_NEXT_64                                                                       \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, " \
  "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, " \
  "%100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, " \
  "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

/// sums = A B', or sums += A B' if `adds`: A is 64 by 16, and B is 256 by 16.
__device__ inline void start_product(Sums (&sums)[32], std::uint64_t a, std::uint64_t b,
                                     bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %130, 0; "
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 "
      "{" RINGSIDE_FIRST_64 ", " RINGSIDE_NEXT_64 "}, %128, %129, adds, 1, 1, 0, 0; }"
      : RINGSIDE_SUMS_16(0), RINGSIDE_SUMS_16(16)
      : "l"(a), "l"(b), "r"(static_cast<int>(adds)));
}

/// The same where B is 128 by 16.
__device__ inline void start_product(Sums (&sums)[16], std::uint64_t a, std::uint64_t b,
                                     bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %66, 0; "
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 "
      "{" RINGSIDE_FIRST_64 "}, %64, %65, adds, 1, 1, 0, 0; }"
      : RINGSIDE_SUMS_16(0)
      : "l"(a), "l"(b), "r"(static_cast<int>(adds)));
}

/// sums += A B: A is in registers, and B is 16 by 128, across two panels.
__device__ inline void start_product(Sums (&sums)[16], const Operand& a, std::uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 "
      "{" RINGSIDE_FIRST_64 "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
      : RINGSIDE_SUMS_16(0)
      : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "l"(b));
}

#undef RINGSIDE_SUMS_1
#undef RINGSIDE_SUMS_4
#undef RINGSIDE_SUMS_16
#undef RINGSIDE_FIRST_64
#undef RINGSIDE_NEXT_64

}  // namespace ringside::probes
