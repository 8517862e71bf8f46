#include "median.hpp"

bool has_median(int count) { return count > 0; }
