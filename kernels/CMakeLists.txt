ringside_folder(kernels USES harness)
