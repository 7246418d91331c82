#pragma once

#include <string>

namespace ringside {

/// Starts MPI for calls from the main thread alone. Throws SetupError.
void start_mpi();
void stop_mpi();

/// Such as "Open MPI v4.1.4".
std::string mpi_version();

/// Whether MPI takes pointers to GPU memory.
bool mpi_is_cuda_aware();

}  // namespace ringside
