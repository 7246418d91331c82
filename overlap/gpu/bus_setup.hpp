#pragma once

#include <cstdint>

#include "harness/job.hpp"
#include "harness/numa.hpp"

namespace ringside::overlap {

/// Keeps this thread and its new memory beside the GPU. A workload holds it as its first member.
class BusSetup {
 public:
  /// Throws CaseUnavailable, on all ranks alike, if a rank may not allocate that much.
  BusSetup(const Job& job, std::uint64_t host_bytes, std::uint64_t device_bytes);

  /// Collective. Notes the NUMA node, copy engines and PCIe link, and the first time, records
  /// every rank's among the run's facts. Call it just after copying: an idle link slows down.
  void describe(Measurement& measurement) const;

 private:
  const Job* job_;
  NumaBinding binding_;
};

}  // namespace ringside::overlap
