#include "shape.hpp"
#include "units.hpp"
#include <array>
#include <functional>
#include <string>
#include <tuple>

namespace subject {

template <int N> struct Slot {
  std::pair<Stride<N>, int> value;
};

template <int... Is> constexpr int slots(std::integer_sequence<int, Is...>) { return (0 + ... + sizeof(Slot<Is>)); }

int layout(int index, Length length) {
  std::array<int, 4> sizes{Iota<24>::type::volume, strides(std::make_integer_sequence<int, 100 + MORE_STRIDES>{}),
                           slots(std::make_integer_sequence<int, 24 + MORE_SLOTS>{}), index};
  auto parts = std::make_tuple(sizes, length * 2.0, index);
  return std::get<0>(parts)[index & 3] + static_cast<int>(std::get<1>(parts).metres);
}

} // namespace subject
