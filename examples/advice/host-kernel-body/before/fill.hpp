#pragma once
#include "layout.hpp"
#include "runtime.hpp"

template <int Count> __global__ void fill(int* out) {
    *out = Layout<0, Count>::size;
}
