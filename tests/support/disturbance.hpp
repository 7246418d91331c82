#pragma once

#include <string>

#include "support/program.hpp"
#include "support/scratch.hpp"

namespace ringside::test {

/// The --timeout of a disturbed job.
inline constexpr int disturbed_timeout_s = 4;

/// A line of bash that starts a long `ringside run` under `launcher`, such as "srun -N4", and once
/// it has saved something runs `act`: see tests/support/disturb. The results are in run.h5.
std::string disturbed_run(const Scratch& folder, const std::string& launcher,
                          const std::string& act,
                          const std::string& flags = "--backend host --filter all_reduce/ring");

/// A line of bash that starts a short `ringside run`, in which one rank hangs in an MPI call: see
/// tests/tools/stuck_mpi. The results are in run.h5.
std::string run_stuck_in(const Scratch& folder, const std::string& launcher,
                         const std::string& call, int rank);

/// The number that follows `name` in the text, or -1.
int number_after(const std::string& text, const std::string& name);

/// Expects that every rank was gone within 10 s of the timeout.
void expect_prompt_end(const Outcome& disturbed);

}  // namespace ringside::test
