#include "../kernel.hpp"

template void kernel<3>(float*, const float*);
