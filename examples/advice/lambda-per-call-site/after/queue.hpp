#pragma once
#include <algorithm>
#include <vector>

struct ByPriority {
    bool operator()(int a, int b) const { return a / 16 > b / 16; }
};

template <int Depth> void keep_best(std::vector<int>& jobs) {
    std::sort(jobs.begin(), jobs.end(), ByPriority{});
    jobs.resize(Depth);
}
