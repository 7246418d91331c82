#pragma once

#include <cstddef>
#include <variant>

#include "cuda/gpu/blas.hpp"
#include "kernels/probes/attention_shape.hpp"

/// What each probe does, as plain values. Counts are in elements.
namespace ringside::probes {

struct Copy {
  enum class Form { scalar, tuned };
  Form form = Form::tuned;
  std::size_t count = 0;
};

/// Reads a quarter of the L2 cache over and over.
struct L2Read {
  int passes = 200;
};

/// A chain of kernels that do next to nothing.
struct Launch {
  bool as_graph = false;
  int launches = 200;
};

struct VectorAdd {
  enum class Form { per_element, grid_stride, tuned };
  Form form = Form::tuned;
  std::size_t count = 0;
};

/// output[i] = input[i * stride + offset]
struct Access {
  std::size_t count = 0;
  int stride = 1;
  int offset = 0;
};

/// Each warp reads down the columns of a tile in shared memory.
struct BankConflicts {
  static constexpr int most_pitch = 33;
  static constexpr int reads = 2048;  ///< By each thread.
  std::size_t threads = 0;
  int pitch = 1;  ///< Words from one row to the next.
};

/// Each thread takes one of several equally long paths.
struct Divergence {
  static constexpr int most_paths = 8;
  static constexpr int steps = 2048;  ///< Multiply-adds on each path.
  std::size_t threads = 0;
  int paths = 1;
  bool within_warps = false;  ///< Whether the lane picks the path, or the warp.
};

/// A copy whose blocks claim shared memory that they never use, so that fewer of them fit.
struct Occupancy {
  std::size_t count = 0;
  int loads_per_thread = 1;  ///< 1, 4, 16 or 64.
  int shared_bytes = 0;
};

struct Sum {
  enum class Form { atomics, shared_memory, shuffles, tuned, library };
  Form form = Form::tuned;
  std::size_t count = 0;
};

struct Transpose {
  enum class Form { naive, tiled, padded, tuned };
  Form form = Form::tuned;
  int rows = 0;
  int columns = 0;
};

/// Along each row, in bf16. A logit of minus infinity is masked; a row of them gives zeros.
struct Softmax {
  enum class Form { three_pass, online, tuned };
  Form form = Form::tuned;
  int rows = 0;
  int columns = 0;
  float largest_logit = 8;
  bool masked = false;  ///< Row r then keeps only its last r logits.
};

/// C = A B', as in a linear layer: A is m by k, B is n by k, and 8 divides n and k.
struct Matmul {
  enum class Form { naive, tiled, mma, tuned, library };
  enum class BiasGelu { none, second_pass, fused };
  Form form = Form::tuned;
  int m = 0;
  int n = 0;
  int k = 0;
  BlasType type = BlasType::bf16;  ///< Only the library takes the others.
  BiasGelu bias_gelu = BiasGelu::none;

  [[nodiscard]] constexpr BlasType output_type() const {
    if (type == BlasType::tf32) return BlasType::fp32;
    return type == BlasType::fp8 ? BlasType::bf16 : type;
  }
};

struct Attention {
  enum class Form { standard, flash_mma, tuned };
  Form form = Form::tuned;
  AttentionShape shape;
  float logit_deviation = 1;
};

/// Attention for one new token of each sequence, with at most 16 heads in a group.
struct Decode {
  /// A latent shape takes `tuned` alone, and any number of heads.
  enum class Form { unsplit, tuned, paged };
  Form form = Form::tuned;
  AttentionShape shape;
  float logit_deviation = 1;
};

using Probe = std::variant<Copy, L2Read, Launch, VectorAdd, Access, BankConflicts, Divergence,
                           Occupancy, Sum, Transpose, Softmax, Matmul, Attention, Decode>;

}  // namespace ringside::probes
