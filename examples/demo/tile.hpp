// A small tiling library in the style of GPU template libraries, slow to compile in the same ways.
#pragma once
#include <array>
#include <random>
#include <type_traits>

namespace tile {

template <int... Is> struct Sequence {};

template <int I, class S> struct Prepend;
template <int I, int... Is> struct Prepend<I, Sequence<Is...>> { using type = Sequence<I, Is...>; };

template <int I, class S> struct Insert { using type = Sequence<I>; };
template <int I, int Head, int... Tail> struct Insert<I, Sequence<Head, Tail...>> {
    using type = std::conditional_t<(I <= Head), Sequence<I, Head, Tail...>,
                                    typename Prepend<Head, typename Insert<I, Sequence<Tail...>>::type>::type>;
};

template <class S> struct Sort { using type = S; };
template <int Head, int... Tail> struct Sort<Sequence<Head, Tail...>> {
    using type = typename Insert<Head, typename Sort<Sequence<Tail...>>::type>::type;
};

template <int Count, int Seed, int... Is> struct Shuffled : Shuffled<Count - 1, (Seed * 37 + 11) % 1009, Seed, Is...> {};
template <int Seed, int... Is> struct Shuffled<0, Seed, Is...> { using type = Sequence<Is...>; };

template <int N, class F> void static_for(F body) {
    if constexpr (N > 0) {
        static_for<N - 1>(body);
        body(std::integral_constant<int, N - 1>{});
    }
}

template <int... Is> constexpr auto to_array(Sequence<Is...>) { return std::array<int, sizeof...(Is)>{Is...}; }

template <int Size, int Seed> struct Layout {
    static constexpr auto offsets = to_array(typename Sort<typename Shuffled<Size, Seed>::type>::type{});
};

} // namespace tile
