add_executable(fuzz_import mutate.cpp target.cpp)
target_link_libraries(fuzz_import PRIVATE ringside_results)
add_test(NAME results.fuzz_import
  COMMAND fuzz_import 20000 ${PROJECT_SOURCE_DIR}/tests/data/logs)
set_tests_properties(results.fuzz_import PROPERTIES LABELS results TIMEOUT 900)
