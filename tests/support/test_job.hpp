#pragma once

#include "harness/job.hpp"

namespace ringside::test {

// For *_mpi_test files, whose tests run in step on every rank. Use EXPECT, not ASSERT, where a
// rank that left early would keep the others waiting.

Job& host_job();
/// Null if there is no GPU. Ranks may share one.
Job* gpu_job();

}  // namespace ringside::test

/// Starts a GPU test: skips it if there is no GPU.
#define RINGSIDE_SKIP_WITHOUT_GPU() \
  if (::ringside::test::gpu_job() == nullptr) GTEST_SKIP() << "no GPU"
