add_library(ringside_test_support STATIC disturbance.cpp lab.cpp program.cpp scratch.cpp sysfs_tree.cpp)
ringside_include_root(ringside_test_support support)
target_link_libraries(ringside_test_support PUBLIC ringside_core GTest::gtest GTest::gmock)
set_property(SOURCE program.cpp scratch.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  RINGSIDE_BUILD_DIR="${PROJECT_BINARY_DIR}" RINGSIDE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(ringside_test_job STATIC test_job.cpp)
target_link_libraries(ringside_test_job PUBLIC ringside_test_support ringside_harness)
