ringside_folder(collectives USES harness)
set_property(SOURCE call_data.cpp host_reduce.cpp APPEND PROPERTY COMPILE_OPTIONS
  $<$<CONFIG:Release>:-O3>)
