#pragma once

// Computes the size of a tiled layout at compile time, with one instantiation per element.
template <int First, int Count> struct Layout {
    static constexpr int size = Layout<First, Count / 2>::size + Layout<First + Count / 2, Count - Count / 2>::size;
};
template <int First> struct Layout<First, 1> {
    static constexpr int size = 1 + First % 2;
};
