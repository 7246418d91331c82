# Tests put this library on LD_PRELOAD.
add_library(faulty_all_reduce MODULE faulty_all_reduce.cpp)
target_link_libraries(faulty_all_reduce PRIVATE MPI::MPI_C)
target_compile_definitions(faulty_all_reduce PRIVATE OMPI_SKIP_MPICXX)
add_dependencies(app_test faulty_all_reduce)
