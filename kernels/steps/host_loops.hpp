#pragma once

#include <algorithm>
#include <vector>

#include "cuda/stream_handle.hpp"
#include "harness/host_arrays.hpp"
#include "kernels/steps/operands.hpp"

namespace ringside::steps {

struct HostUnit {
  template <int width, Afterwards afterwards, typename T>
  static void load(const T* source, float* values) {
    for (int k = 0; k < width; ++k) values[k] = source[k];
  }
  template <int width, typename T>
  static void store(T* target, const float* values) {
    for (int k = 0; k < width; ++k) target[k] = static_cast<T>(values[k]);
  }

  /// A Padé approximant, within 1e-4. The C library's would take longer than all the rest of a
  /// step.
  static float tanh(float value) {
    const float x = std::clamp(value, -4.97F, 4.97F);
    const float square = x * x;
    return x * (135135 + square * (17325 + square * (378 + square))) /
           (135135 + square * (62370 + square * (3150 + square * 28)));
  }
};

/// The plain version of KernelList's three loops, on one core.
class HostLoops {
 public:
  using Arrays = HostArrays;
  using Unit = HostUnit;

  explicit HostLoops(StreamHandle /*stream*/) {}

  template <typename Rule, typename... Operands>
  void map(const TensorSizes& sizes, Rule formula, const Operands&... operands) const {
    if (!formula.begin()) return;
    for (int tensor = 0; tensor < sizes.tensors; ++tensor) {
      map_tensor(sizes[tensor].count, formula, in_tensor(operands, tensor)...);
    }
  }

  template <typename Rule, typename Finish, typename Source>
  void reduce(const TensorSizes& sizes, const Rule& formula, const Finish& finish,
              const Source& source) const {
    double total = 0;
    for (int tensor = 0; tensor < sizes.tensors; ++tensor) {
      for (std::size_t i = 0; i < sizes[tensor].count; ++i) {
        float term = 0;
        evaluate(One{i}, formula, in_tensor(source, tensor), Sums{{}, &term});
        total += term;
      }
    }
    finish(total);
  }

  template <typename Rule, typename... Operands>
  void sum_columns(std::size_t rows, std::size_t columns, Bf16* sums, const Rule& formula,
                   const Operands&... operands) const {
    std::vector<float> totals(columns);
    const auto in_runs_of = [&]<typename Where>(Where /*kind*/) {
      for (std::size_t i = 0; i < rows * columns; i += Where::width) {
        evaluate(Where{i}, formula, operands..., Sums{{}, &totals[i % columns]});
      }
    };
    if (columns % Run::width == 0) {
      in_runs_of(Run{});
    } else {
      in_runs_of(One{});
    }
    for (std::size_t column = 0; column < columns; ++column) sums[column] = Bf16(totals[column]);
  }

 private:
  using Run = Lanes<HostUnit, Dropout::draws_per_block, 1>;
  using One = Lanes<HostUnit, 1, 1>;

  template <typename Rule, typename... Operands>
  static void map_tensor(std::size_t count, const Rule& formula, const Operands&... operands) {
    std::size_t i = 0;
    if ((operands.allows(Run::width) && ...)) {
      for (; i + Run::width <= count; i += Run::width) evaluate(Run{i}, formula, operands...);
    }
    for (; i < count; ++i) evaluate(One{i}, formula, operands...);
  }
};

}  // namespace ringside::steps
