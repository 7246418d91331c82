// A transpose moves the same bytes as a copy, but one side wants to go down columns. Turning a tile
// in shared memory lets both sides go along rows.

#include "kernels/probes/gpu/parts/array_workload.cuh"

namespace ringside::probes {
namespace {

constexpr int block_width = 32;
constexpr int block_height = 8;

/// Reads are coalesced, but each lane writes to a row of its own.
__global__ void transpose_naive(const float* input, float* output, std::size_t rows,
                                std::size_t columns) {
  const std::size_t column = blockIdx.x * block_width + threadIdx.x;
  for (int y = threadIdx.y; y < block_width; y += block_height) {
    const std::size_t row = blockIdx.y * block_width + y;
    if (row < rows && column < columns) output[column * rows + row] = input[row * columns + column];
  }
}

/// Without `padding`, the reads down the tile's columns all meet in one bank. A larger `side` puts
/// more loads in flight for each thread, and touches memory in longer runs.
template <int side, int padding>
__global__ void transpose_tiles(const float* input, float* output, std::size_t rows,
                                std::size_t columns) {
  __shared__ float tile[side][side + padding];
  const std::size_t top = blockIdx.y * side;
  const std::size_t left = blockIdx.x * side;
  const auto for_own_places = [](auto visit) {
#pragma unroll
    for (int y = 0; y < side; y += block_height) {
#pragma unroll
      for (int x = 0; x < side; x += block_width) visit(y + threadIdx.y, x + threadIdx.x);
    }
  };

  for_own_places([&](int y, int x) {
    tile[y][x] = top + y < rows && left + x < columns ? input[(top + y) * columns + left + x] : 0;
  });
  __syncthreads();
  for_own_places([&](int y, int x) {
    if (left + y < columns && top + x < rows) output[(left + y) * rows + top + x] = tile[x][y];
  });
}

struct Transposed {
  Transpose matrix;

  __device__ double operator()(const float* input, std::size_t i) const {
    return input[i % matrix.rows * matrix.columns + i / matrix.rows];
  }
};

std::size_t count_of(const Transpose& probe) {
  return static_cast<std::size_t>(probe.rows) * probe.columns;
}

class TransposeWorkload : public ArrayWorkload {
 public:
  TransposeWorkload(const Transpose& probe, const Context& context)
      : ArrayWorkload(context, count_of(probe), count_of(probe)), probe_(probe) {}

  void run() override {
    switch (probe_.form) {
      case Transpose::Form::naive:
        return launch(transpose_naive, 32);
      case Transpose::Form::tiled:
        return launch(transpose_tiles<32, 0>, 32);
      case Transpose::Form::padded:
        return launch(transpose_tiles<32, 1>, 32);
      case Transpose::Form::tuned:
        return launch(transpose_tiles<64, 1>, 64);
    }
  }
  Verification verify() override { return compare(0, Transposed{probe_}); }

 private:
  void launch(decltype(&transpose_naive) kernel, int side) const {
    const dim3 grid(blocks_for(probe_.columns, side), blocks_for(probe_.rows, side));
    kernel<<<grid, dim3(block_width, block_height), 0, stream()>>>(input(), output(), probe_.rows,
                                                                   probe_.columns);
    check_launch("transpose");
  }

  Transpose probe_;
};

}  // namespace

Made make(const Transpose& probe, const Context& context) {
  return std::make_unique<TransposeWorkload>(probe, context);
}

}  // namespace ringside::probes
