#include "tile.hpp"

template <int... Sizes> constexpr auto bytes(std::integer_sequence<int, Sizes...>) {
    return (sizeof(offsets<Sizes>()) + ...);
}

static_assert(bytes(std::make_integer_sequence<int, 80>{}) == 80 * 1024 * sizeof(int));
