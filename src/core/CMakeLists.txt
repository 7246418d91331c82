ringside_folder(core)
target_link_libraries(ringside_core PUBLIC fmt::fmt)
