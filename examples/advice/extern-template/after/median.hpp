#pragma once
#include <algorithm>
#include <deque>
#include <set>
#include <unordered_set>

template <class T> T median_of_distinct(const T* values, int count) {
    const std::unordered_set<T> seen(values, values + count);
    const std::set<T> distinct(seen.begin(), seen.end());
    std::deque<T> queue(distinct.begin(), distinct.end());
    std::sort(queue.begin(), queue.end(), std::greater<T>{});
    std::nth_element(queue.begin(), queue.begin() + queue.size() / 2, queue.end());
    return queue[queue.size() / 2];
}

extern template double median_of_distinct<double>(const double*, int);
