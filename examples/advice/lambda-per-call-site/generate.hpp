#pragma once
#include <array>
#include <utility>

template <class F, int... Is> constexpr auto generate_each(F f, std::integer_sequence<int, Is...>) {
    return std::array<int, sizeof...(Is)>{f(Is)...};
}

template <int Count, class F> constexpr auto generate(F f) {
    return generate_each(f, std::make_integer_sequence<int, Count>{});
}
