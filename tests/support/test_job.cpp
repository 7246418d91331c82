#include "support/test_job.hpp"

#include <gtest/gtest.h>

#include <optional>

namespace ringside::test {
namespace {

struct Jobs {
  Progress progress;
  Communicator world{progress};
  RunRecord host_record;
  RunRecord gpu_record;
  Job host{world, host_record, {.backend = Backend::host}};
  std::optional<Job> gpu;

  Jobs() {
    if (world.all(!find_devices().devices.empty())) {
      gpu.emplace(world, gpu_record,
                  JobOptions{.backend = Backend::cuda, .share_gpu = true, .timeout_s = 20});
    }
  }
};

std::optional<Jobs> jobs;

}  // namespace

Job& host_job() { return jobs.value().host; }

Job* gpu_job() {
  auto& gpu = jobs.value().gpu;
  return gpu ? &*gpu : nullptr;
}

}  // namespace ringside::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  MPI_Init(&argc, &argv);
  if (!ringside::test::jobs.emplace().world.is_root()) GTEST_FLAG_SET(brief, true);
  const int status = RUN_ALL_TESTS();
  ringside::test::jobs.reset();
  MPI_Finalize();
  return status;
}
