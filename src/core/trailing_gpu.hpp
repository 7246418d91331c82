#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/run.hpp"

namespace ringside {

enum class GpuCause { memory, tensor_cores, launches };

/// "memory", "tensor_cores" or "launches".
std::string_view name_of(GpuCause cause);
/// Of the rate that tells the cause: "GB/s", "TFLOP/s" or "launches/ms".
std::string_view unit_of(GpuCause cause);

/// A GPU that is slower than it should be. Both figures are rates, in unit_of(cause).
struct TrailingGpu {
  int rank = 0;
  GpuCause cause = GpuCause::memory;
  double seen = 0;
  double expected = 0;
  CaseId probe;
};

/// The run's probes that tell of `cause`: the largest copies, the largest library products on
/// tensor cores, or the launches. None on the host back end, nor where ranks shared a GPU.
std::vector<const Measurement*> probes_of(const Run& run, GpuCause cause);

/// One rank's rate in one of those probes, unless it sat out.
std::optional<double> probe_rate(const Measurement& probe, GpuCause cause, int rank);

/// The GPUs that trail the others of their model, by more than healthy ones differ. A GPU appears
/// once for each cause, memory first.
std::vector<TrailingGpu> trailing_gpus(const Run& run);

/// The failure `slow_gpu_<cause>`. `standard` introduces the expected rate: "its peers reach".
Finding slow_gpu_finding(const Run& run, const TrailingGpu& gpu,
                         std::string_view standard = "its peers reach");

}  // namespace ringside
