ringside_folder(mpi USES core)
target_link_libraries(ringside_mpi PUBLIC MPI::MPI_C Threads::Threads)
target_compile_definitions(ringside_mpi PUBLIC OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
