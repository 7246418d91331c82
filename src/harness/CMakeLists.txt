ringside_folder(harness USES core mpi cuda)
target_link_libraries(ringside_harness PRIVATE benchmark::benchmark PkgConfig::hwloc)
