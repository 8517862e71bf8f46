#pragma once
#include "generate.hpp"

// The lambda is a new type for each Size, and so `generate` is instantiated for each.
template <int Size> auto offsets() {
    return generate<1024>([](int index) { return 2 * index; });
}
