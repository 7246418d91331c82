# Tests load this in place of libnccl.
add_library(fake_nccl MODULE fake_nccl.cpp)
add_dependencies(collectives_test fake_nccl)
