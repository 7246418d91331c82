# Tests put this library on LD_PRELOAD.
add_library(stuck_mpi MODULE stuck_mpi.cpp)
target_link_libraries(stuck_mpi PRIVATE MPI::MPI_C)
target_compile_definitions(stuck_mpi PRIVATE OMPI_SKIP_MPICXX)
add_dependencies(app_test stuck_mpi)
add_dependencies(lab_test stuck_mpi)
