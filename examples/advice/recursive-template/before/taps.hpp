// One function for each tap, and each is optimised again as it is inlined into the next.
#pragma once

template <int Taps, int Lag> void add_taps(float* out, const float* in) {
    if constexpr (Taps > 0) {
        out[Taps] += in[Taps] * in[Taps + Lag];
        add_taps<Taps - 1, Lag>(out, in);
    }
}
