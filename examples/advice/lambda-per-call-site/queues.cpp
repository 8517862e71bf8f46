#include "queue.hpp"

#include <array>
#include <utility>

template <int... Depths> auto all_depths(std::integer_sequence<int, Depths...>) {
    return std::array{&keep_best<Depths>...};
}

auto keepers = all_depths(std::make_integer_sequence<int, 12>{});
