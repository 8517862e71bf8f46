#pragma once
#include <algorithm>
#include <vector>

// Each Depth instantiates its own `std::sort`. Optimising these copies takes far longer than instantiating them.
template <int Depth> void keep_best(std::vector<int>& jobs) {
    std::sort(jobs.begin(), jobs.end(), [](int a, int b) { return a / 16 > b / 16; });
    jobs.resize(Depth);
}
