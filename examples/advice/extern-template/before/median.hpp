#pragma once
#include <algorithm>
#include <deque>
#include <functional>

template <class T> T median_of_distinct(const T* values, int count) {
    std::deque<T> queue(values, values + count);
    std::stable_sort(queue.begin(), queue.end(), std::greater<T>{});
    queue.erase(std::unique(queue.begin(), queue.end()), queue.end());
    std::nth_element(queue.begin(), queue.begin() + queue.size() / 2, queue.end());
    return queue[queue.size() / 2];
}
