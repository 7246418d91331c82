#include "kernels/probes/gpu/workloads.hpp"

#include "harness/case.hpp"
#include "kernels/probes/cost_model.hpp"

namespace ringside::probes {

std::unique_ptr<ProbeWorkload> make_workload(const Probe& probe, Context context) {
  context.cost = cost_of(probe);
  try {
    return std::visit([&](const auto& kind) { return make(kind, context); }, probe);
  } catch (const BlasUnavailable& unavailable) {
    throw CaseUnavailable(unavailable.what());
  }
}

}  // namespace ringside::probes
