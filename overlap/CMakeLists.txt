ringside_folder(overlap USES harness)
