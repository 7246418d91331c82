#pragma once

#include <string>

#include "app/measuring/measuring.hpp"
#include "results/judge/standard.hpp"

namespace ringside::app {

struct ProberOptions {
  std::string command;  ///< For `sh -c`.
  std::string hosts;    ///< A Slurm host list.
  int rails = 1;
  std::optional<int> rounds;
};

/// Probes the network through a program that does the transfers, with no launcher and no MPI.
/// Each round is one line of JSON to the program, and one line back. It saves the run as it grows,
/// and calls the `prepare`, `conclude` and `fail` of `steps` as run_measuring does.
ExitStatus run_prober(const ProberOptions& prober, const judge::Standard& standard,
                      const MeasuringOptions& options, const MeasuringSteps& steps);

}  // namespace ringside::app
