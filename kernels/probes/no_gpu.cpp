#include "harness/case.hpp"
#include "kernels/probes/probe_workload.hpp"

namespace ringside::probes {

std::unique_ptr<ProbeWorkload> make_workload(const Probe& /*probe*/, Context /*context*/) {
  throw CaseUnavailable(needs_gpu);
}

}  // namespace ringside::probes
