#include "repeat.hpp"

void blend(float* out, const float* in) {
    repeat<1800>([=](auto step) { out[step % 61] += in[step] * out[step * 7 % 61]; });
}
