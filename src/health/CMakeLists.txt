ringside_folder(health USES core cuda)
