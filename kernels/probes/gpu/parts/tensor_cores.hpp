#pragma once

namespace ringside::probes {

/// The newest way to multiply bf16 that both the current GPU and this build have.
enum class TensorCores { none, mma, wgmma };

/// It waits for the GPU, so ask before the timed work.
TensorCores find_tensor_cores();

/// The same, but throws CaseUnavailable instead of giving `none`.
TensorCores require_tensor_cores();

}  // namespace ringside::probes
