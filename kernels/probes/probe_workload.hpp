#pragma once

#include <cstdint>
#include <memory>

#include "core/arithmetic.hpp"
#include "cuda/stream_handle.hpp"
#include "harness/workload.hpp"
#include "kernels/probes/probe.hpp"

namespace ringside::probes {

struct Context {
  StreamHandle stream = nullptr;
  int rank = 0;
  /// Where the float64 reference costs more than the probe, it is computed for a sample that is
  /// drawn afresh each round. This asks for all of it.
  bool checks_everything = false;
  Cost cost;  ///< Filled in by make_workload.
};

/// What the probes' workloads have in common.
class ProbeWorkload : public Workload {
 public:
  explicit ProbeWorkload(const Context& context) : context_(context) {}

  void prepare(std::uint64_t round) final {
    fill_inputs(scramble(scramble(round) + context_.rank));
    poison_outputs();
  }
  [[nodiscard]] Cost cost() const override { return context_.cost; }

  virtual void fill_inputs(std::uint64_t seed) = 0;
  virtual void poison_outputs() = 0;

 protected:
  [[nodiscard]] StreamHandle stream() const { return context_.stream; }
  [[nodiscard]] bool checks_everything() const { return context_.checks_everything; }

 private:
  Context context_;
};

/// Allocates the probe on the current GPU. Throws CaseUnavailable if the card cannot run it.
std::unique_ptr<ProbeWorkload> make_workload(const Probe& probe, Context context);

}  // namespace ringside::probes
