ringside_folder(collectives USES harness)
