// Makes rank 1's MPI_Allreduce go wrong, one second after its first call. ALL_REDUCE_FAULT is
// "corrupt", which spoils element 7, or "freeze", which stops the whole process once, for 2 s.
// "corrupt_at_once" does not wait.

#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace {

void freeze() {
  const pid_t frozen = getpid();
  if (fork() != 0) return;
  kill(frozen, SIGSTOP);
  sleep(2);
  kill(frozen, SIGCONT);
  _exit(0);
}

}  // namespace

extern "C" int MPI_Allreduce(const void* input, void* output, int count, MPI_Datatype type,
                             MPI_Op op, MPI_Comm comm) {
  static const double start_s = MPI_Wtime();
  static bool has_frozen = false;
  const int status = PMPI_Allreduce(input, output, count, type, op, comm);
  const char* const fault = std::getenv("ALL_REDUCE_FAULT");
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  if (fault == nullptr || rank != 1 || count < 8) return status;
  if (MPI_Wtime() - start_s < 1 && !std::string_view(fault).ends_with("at_once")) return status;
  if (std::string_view(fault).starts_with("corrupt")) static_cast<float*>(output)[7] += 1024;
  if (std::string_view(fault) == "freeze" && !std::exchange(has_frozen, true)) freeze();
  return status;
}
