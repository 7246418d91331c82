ringside_embed(ringside_results presets_json ${CMAKE_CURRENT_LIST_DIR}/presets.json)
