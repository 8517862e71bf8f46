#include "sort.hpp"

#include <utility>

template <int Seed, int... Is> constexpr int smallest(std::integer_sequence<int, Is...>) {
    return Sort<(Is * 389 + Seed) % 1009 ...>::first;
}

template <int... Seeds> constexpr int sum_of_smallest(std::integer_sequence<int, Seeds...>) {
    return (smallest<Seeds>(std::make_integer_sequence<int, 40>{}) + ...);
}

static_assert(sum_of_smallest(std::make_integer_sequence<int, 10>{}) == 45);
