#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "core/run.hpp"

namespace ringside {

/// What the user says that each host should have. A run's set-up keeps it.
struct Declared {
  std::optional<int> gpus;
  std::optional<int> adapters;
  std::optional<double> adapter_rate_Gbps;
  bool share_gpu = false;
  /// Codes and parts, whose findings become mere information.
  std::vector<std::string> ignored;

  /// Leaves alone the entries that this has no value for.
  void store(TextByName& setup) const;
  static Declared stored_in(const TextByName& setup);
};

/// The findings about the launch and the hosts, as they were before the run.
std::vector<Finding> findings_before(const Run& run);

/// The findings that only a run can show: errors that rose, and the network that NCCL chose.
std::vector<Finding> findings_after(const Run& run);

/// `doctor`'s verdict on a run of any command. The weightiest findings come first.
Judgement judge_health(const Run& run);

/// `soak`'s verdict, from the run's readings and the findings that it recorded.
Judgement judge_soak(const Run& run);

}  // namespace ringside
