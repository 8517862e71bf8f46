#include "median.hpp"

bool has_median(int count) { return count > 0; }

template double median_of_distinct<double>(const double*, int);
