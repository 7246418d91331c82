// nvcc has these for more types than clang does. scripts/tidy declares the rest with this file.
#pragma once
#pragma clang system_header

template <typename T>
__device__ T __ldcg(const T* address);
template <typename T>
__device__ void __stcg(T* address, T value);
template <typename T>
__device__ void __stcs(T* address, T value);
