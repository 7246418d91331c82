// Makes rank STUCK_RANK hang for ever in the MPI call that STUCK_IN names.

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Read at once: MPI changes the environment as it starts and stops.
const bool is_stuck_rank = setting("PMIX_RANK") == setting("STUCK_RANK");

void hang_if_chosen(std::string_view call) {
  while (is_stuck_rank && call == setting("STUCK_IN")) pause();
}

}  // namespace

extern "C" int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  hang_if_chosen("MPI_Init_thread");
  return PMPI_Init_thread(argc, argv, required, provided);
}

// It hangs late, as in closing a network adapter, so that the other ranks have left by then.
extern "C" int MPI_Finalize() {
  const int status = PMPI_Finalize();
  hang_if_chosen("MPI_Finalize");
  return status;
}
