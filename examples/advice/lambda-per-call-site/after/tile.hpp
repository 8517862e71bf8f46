#pragma once
#include "generate.hpp"

struct Twice {
    constexpr int operator()(int index) const { return 2 * index; }
};

template <int Size> auto offsets() { return generate<1024>(Twice{}); }
