#pragma once

template <int Count, class Body> void repeat(Body body) {
#pragma unroll 1
    for (int step = 0; step < Count; ++step) body(step);
}
