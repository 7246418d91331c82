#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/steps/operands.hpp"

namespace ringside::steps {

struct StepKernel {
  std::string name;
  double bytes_moved = 0;
  int launches = 1;
  std::function<void()> run;
};

/// Builds the kernels of a step for `Loops`, which is HostLoops or GpuLoops.
template <typename Loops>
class KernelList {
 public:
  explicit KernelList(Loops& loops) : loops_(&loops) {}

  template <typename Rule, typename... Operands>
  void map(const char* name, const TensorSizes& sizes, const Rule& formula,
           const Operands&... operands) {
    add<Operands...>(name, sizes.elements, 1,
                     [=, loops = loops_] { loops->map(sizes, formula, operands...); });
  }

  /// Sums the formula's last argument over all tensors, and hands the sum to `finish`.
  template <typename Rule, typename Finish, typename Source>
  void reduce(const char* name, const TensorSizes& sizes, const Rule& formula, const Finish& finish,
              const Source& source) {
    add<Source>(name, sizes.elements, 1,
                [=, loops = loops_] { loops->reduce(sizes, formula, finish, source); });
  }

  /// A map over a matrix that also sums the formula's last argument down each column.
  template <typename Rule, typename... Operands>
  void sum_columns(const char* name, std::size_t rows, std::size_t columns, Bf16* sums,
                   const Rule& formula, const Operands&... operands) {
    add<Operands...>(name, rows * columns, 2, [=, loops = loops_] {
      loops->sum_columns(rows, columns, sums, formula, operands...);
    });
  }

  [[nodiscard]] std::vector<StepKernel> take() { return std::move(kernels_); }

 private:
  template <typename... Operands>
  void add(const char* name, std::size_t elements, int launches, std::function<void()> run) {
    const double bytes_moved = static_cast<double>(elements) * (Operands::bytes_moved + ...);
    kernels_.push_back({name, bytes_moved, launches, std::move(run)});
  }

  Loops* loops_;
  std::vector<StepKernel> kernels_;
};

}  // namespace ringside::steps
