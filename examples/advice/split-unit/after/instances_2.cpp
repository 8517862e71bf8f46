#include "../kernel.hpp"

template void kernel<5>(float*, const float*);
