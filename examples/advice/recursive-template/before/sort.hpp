// An insertion sort in types: one instantiation for each comparison.
#pragma once
#include <type_traits>

template <int... Values> struct List {};

template <int Value, class Passed, class Rest, class = void> struct Insert;
template <int Value, int... Passed, int... Rest, class Fits> struct Insert<Value, List<Passed...>, List<Rest...>, Fits> {
    using type = List<Passed..., Value, Rest...>;
};
template <int Value, int... Passed, int Next, int... Rest>
struct Insert<Value, List<Passed...>, List<Next, Rest...>, std::enable_if_t<(Next < Value)>>
    : Insert<Value, List<Passed..., Next>, List<Rest...>> {};

template <int First, int... Rest> constexpr int front(List<First, Rest...>) { return First; }

template <int Value, int... Rest> struct Sort {
    using type = typename Insert<Value, List<>, typename Sort<Rest...>::type>::type;
    static constexpr int first = front(type{});
};
template <int Value> struct Sort<Value> {
    using type = List<Value>;
};
