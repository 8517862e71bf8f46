#pragma once

template <int Tile> void kernel(float* out, const float* in) {
#pragma unroll
    for (int step = 0; step < 1400; ++step) out[step % 61] += Tile * in[step] * out[step * 7 % 61];
}
