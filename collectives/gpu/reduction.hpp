#pragma once

#include <string>

#include "harness/collective_engine.hpp"

namespace ringside {

/// The arithmetic of one call of our kernels.
struct Reduction {
  DataType type;
  ReduceOp op;
  int divisor;  ///< The rank count for an average, and otherwise 1.

  static Reduction of(const CollectiveCall& call, int ranks) {
    const bool averages = reduces(call.collective) && call.op == ReduceOp::avg;
    return {call.type, averages ? ReduceOp::sum : call.op, averages ? ranks : 1};
  }
};

/// Why our kernels, under the name `impl`, cannot run `call`; empty if they can.
std::string why_kernels_cannot(const std::string& impl, const CollectiveCall& call);

}  // namespace ringside
