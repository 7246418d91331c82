ringside_folder(cuda USES core)
target_link_libraries(ringside_cuda PUBLIC ${CMAKE_DL_LIBS})
# The runtime is linked statically, and NCCL, cuBLASLt and NVML are loaded on first use, so the
# same program reads results on a machine that has none of them.
if(RINGSIDE_HAS_CUDA)
  target_link_libraries(ringside_cuda PUBLIC CUDA::cudart_static)
  set_property(SOURCE shared_library.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    RINGSIDE_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
else()
  set_property(SOURCE shared_library.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    RINGSIDE_TOOLKIT_LIBRARIES="")
endif()
