include(GNUInstallDirs)
install(TARGETS ringside)
