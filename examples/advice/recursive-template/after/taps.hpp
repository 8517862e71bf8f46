#pragma once

template <int Taps, int Lag> void add_taps(float* out, const float* in) {
    for (int tap = Taps; tap > 0; --tap) out[tap] += in[tap] * in[tap + Lag];
}
