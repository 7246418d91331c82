ringside_folder(results USES core)
target_link_libraries(ringside_results
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE HDF5::HDF5 ZLIB::ZLIB)

# Each part may bring a part.cmake, to embed its data files or link a library of its own.
file(GLOB parts CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/part.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
