// A job in which one rank hangs while its process lives on, as in a driver call that never returns.
// No signal from outside can cause that. Every rank's last act hangs too.
//
// usage: stuck_rank RANK PHASE

#include <fmt/core.h>
#include <unistd.h>

#include <string>

#include "mpi/runtime.hpp"
#include "mpi/watchdog.hpp"

int main(int argc, char** argv) {
  using namespace ringside;
  if (argc != 3) return 2;
  const auto hang = [] {
    while (true) pause();
  };
  Progress progress;
  const Progress::LastAct last_act(progress, hang);
  Watchdog watchdog(progress, 3, 1,
                    [](const Finding& reason) { fmt::print(stderr, "{}\n", reason.message); });
  start_mpi();
  const Communicator world(progress);
  watchdog.connect(world);
  const std::string phase = argv[2];
  progress.enter(phase);
  if (std::to_string(world.rank()) == argv[1]) hang();
  world.barrier();  // As in the program: see stop_mpi.
  watchdog.leave_mpi();
  const Progress::Waiting waiting(progress);
  stop_mpi();
}
