#pragma once
#include "layout.hpp"
#include "runtime.hpp"

template <int Count> __global__ void fill(int* out) {
#if !defined(__HIP__) || defined(__HIP_DEVICE_COMPILE__)
    *out = Layout<0, Count>::size;
#else
    (void)out;
#endif
}
