add_executable(stuck_rank main.cpp)
target_link_libraries(stuck_rank PRIVATE ringside_mpi)
add_dependencies(app_test stuck_rank)
