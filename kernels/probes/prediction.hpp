#pragma once

#include <optional>

#include "core/measurement.hpp"
#include "kernels/probes/probe.hpp"

namespace ringside::probes {

struct Measured {
  Probe probe;
  const Measurement& measurement;
};

/// How much faster than `baseline` a probe of one effect should be. It never reads the probe's
/// own time. There is none for kernels that differ in several ways at once.
std::optional<double> predicted_speedup(const Measured& own, const Measured& baseline);

}  // namespace ringside::probes
