#include "shape.hpp"
#include <array>

#define KERNEL __attribute__((global))
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

namespace subject {

#if defined(__gfx942__)
constexpr int taps = 24 + MORE_TAPS_GFX942;
#elif defined(__gfx90a__)
constexpr int taps = 24 + MORE_TAPS_GFX90A;
#else
constexpr int taps = 24;
#endif

KERNEL void filter(float *out, const float *in, int at) {
  float sum = 0;
#pragma unroll
  for (int tap = 0; tap < taps; ++tap) sum = sum * in[at + tap * 3] + in[at * tap] / (sum + tap);
  out[at] = sum;
}

template <int N> KERNEL void scale(float *out, const float *in, int at) {
#pragma unroll
  for (int i = 0; i < N; ++i) out[Stride<N>::at(at + i)] = in[at + i] * in[i] + Iota<N>::type::volume;
}

template KERNEL void scale<4>(float *, const float *, int);
template KERNEL void scale<8>(float *, const float *, int);
template KERNEL void scale<16>(float *, const float *, int);

} // namespace subject
