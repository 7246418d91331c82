#pragma once

#include "kernels/probes/gpu/attention/online_softmax.cuh"
#include "kernels/probes/gpu/parts/shared_tile.cuh"

/// Attention's two products for one warp's 16 queries, with mma.
namespace ringside::probes {

/// `size` columns of the queries, which stay in registers throughout.
template <int size>
class WarpQueries {
 public:
  /// Rows from `rows` on are zero.
  __device__ WarpQueries(const bf16* source, int pitch, int rows) {
#pragma unroll
    for (int i = 0; i < size / 16; ++i) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int row = fragment_row() + j % 2 * 8;
        const int column = 16 * i + j / 2 * 8 + fragment_column();
        operands_[i].pairs[j] =
            row < rows ? *reinterpret_cast<const std::uint32_t*>(source + row * pitch + column) : 0;
      }
    }
  }

  /// scores += queries keys', with the keys' columns from `first_column` on.
  template <int keys, int columns>
  __device__ void add_scores(Sums (&scores)[keys / 8], const SharedTile<keys, columns>& tile,
                             int first_column = 0) const {
#pragma unroll
    for (int i = 0; i < size / 16; ++i) {
#pragma unroll
      for (int j = 0; j < keys / 16; ++j) {
        multiply_add(scores[2 * j], scores[2 * j + 1], operands_[i],
                     tile.right_operand_of_rows(16 * j, first_column + 16 * i));
      }
    }
  }

 private:
  Operand operands_[size / 16];
};

/// Folds a tile into `running`, given its scores, with the values' columns from `first_column` on.
template <int keys, int columns>
__device__ void add_values(RunningAttention& running, Sums (&scores)[keys / 8],
                           const SharedTile<keys, columns>& tile, int first_column = 0) {
  Operand weights[keys / 16];
  running.exponentiate(scores);
  running.weigh(scores, weights);
#pragma unroll
  for (int i = 0; i < keys / 16; ++i) {
#pragma unroll
    for (int j = 0; j < head_size / 16; ++j) {
      multiply_add(running.output[2 * j], running.output[2 * j + 1], weights[i],
                   tile.right_operand_of_columns(16 * i, first_column + 16 * j));
    }
  }
}

template <int tokens>
struct KeysAndValues {
  SharedTile<tokens, head_size> keys;
  SharedTile<tokens, head_size> values;

  /// Starts to load the tokens from `row` of the tensors on, of which `valid` exist.
  template <int threads>
  __device__ void start_load(const AttentionTensors& tensors, std::size_t row, int valid) {
    keys.template start_load<threads>(tensors.keys + row * head_size, head_size, valid);
    values.template start_load<threads>(tensors.values + row * head_size, head_size, valid);
  }
};

}  // namespace ringside::probes
