if(RINGSIDE_HAS_CUDA)
  add_executable(adamw_steps main.cpp)
  target_link_libraries(adamw_steps PRIVATE ringside_kernels)
endif()
