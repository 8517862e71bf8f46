#pragma once
#include <type_traits>
#include <utility>

namespace subject {

template <int... Is> struct Shape {
  static constexpr int volume = (1 * ... * Is);
};

template <int N, int... Is> struct Iota : Iota<N - 1, N, Is...> {};
template <int... Is> struct Iota<0, Is...> {
  using type = Shape<(Is % 2 + 1)...>;
};

template <int N> struct Stride {
  static constexpr int step = N % 7 + 1;
  static constexpr int at(int index) { return index * step + N; }
};

template <int... Is> constexpr int strides(std::integer_sequence<int, Is...>) {
  constexpr int steps[] = {0, Stride<Is>::at(1)...};
  return steps[sizeof...(Is)];
}

} // namespace subject
