#include "fill.hpp"

const void* get_kernel() { return reinterpret_cast<const void*>(&fill<12000>); }
