#pragma once
#include <utility>

template <class Body, int... Steps>
[[gnu::always_inline]] inline void repeat(Body body, std::integer_sequence<int, Steps...>) {
    [[maybe_unused]] int done[] = {(body(std::integral_constant<int, Steps>{}), 0)...};
}

template <int Count, class Body> [[gnu::always_inline]] inline void repeat(Body body) {
    repeat(body, std::make_integer_sequence<int, Count>{});
}
