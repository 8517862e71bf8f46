#include "../kernel.hpp"

template void kernel<3>(float*, const float*);
template void kernel<5>(float*, const float*);
