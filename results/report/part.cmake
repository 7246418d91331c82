ringside_embed(ringside_results report_style ${CMAKE_CURRENT_LIST_DIR}/page/style.css)
ringside_embed(ringside_results report_script ${CMAKE_CURRENT_LIST_DIR}/page/hover.js)

# Laying out a page is not hot, and optimizing it fully would slow the build.
file(GLOB page_sources ${CMAKE_CURRENT_LIST_DIR}/page/*.cpp)
set_source_files_properties(${page_sources} PROPERTIES COMPILE_OPTIONS -O1)
