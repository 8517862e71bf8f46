void mix(float* out, const float* in) {
#pragma unroll 1
    for (int step = 0; step < 2500; ++step) out[step % 61] += in[step] * out[step * 7 % 61];
}
