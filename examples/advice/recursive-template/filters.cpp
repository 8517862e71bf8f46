#include "taps.hpp"

#include <array>
#include <utility>

template <int... Lags> auto all_lags(std::integer_sequence<int, Lags...>) {
    return std::array{&add_taps<64, Lags>...};
}

auto filters = all_lags(std::make_integer_sequence<int, 20>{});
