#pragma once

/// Marks arithmetic that host code, kernels and tests share.
#ifdef __CUDACC__
#define RINGSIDE_HOST_DEVICE __host__ __device__
#else
#define RINGSIDE_HOST_DEVICE
#endif
