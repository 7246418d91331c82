#pragma once

#include "core/measurement.hpp"
#include "kernels/probes/probe.hpp"

namespace ringside::probes {

/// What the probe is listed, filtered and stored as. Its bytes are those of its main array: the
/// output of a product, and the cache of attention.
CaseId id_of(const Probe& probe);

}  // namespace ringside::probes
