// Kernels in the style of a GPU tiling library: nested descriptors, unrolled loops, names of many
// KB. KERNELS sets how many are instantiated. Each copy of the trace renames `lib_00000`.
#include <type_traits>
#include <utility>

namespace lib_00000 {

template <int N> using Number = std::integral_constant<int, N>;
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
template <int Seed, int... Is> auto shuffled(std::integer_sequence<int, Is...>) -> Sequence<(Seed * 37 + Is * Is * 11) % 101 ...>;

template <int Index, class T> struct Element { T value; };
template <int Index, class T> constexpr T get(const Element<Index, T>& element) { return element.value; }
template <class Indices, class... Ts> struct Elements;
template <int... Indices, class... Ts>
struct Elements<std::integer_sequence<int, Indices...>, Ts...> : Element<Indices, Ts>... {
    constexpr Elements(Ts... values) : Element<Indices, Ts>{values}... {}
};
template <class... Ts> struct Tuple : Elements<std::make_integer_sequence<int, sizeof...(Ts)>, Ts...> {
    static constexpr int size = sizeof...(Ts);
    constexpr Tuple(Ts... values) : Elements<std::make_integer_sequence<int, size>, Ts...>(values...) {}
    template <class T> constexpr auto append(T last) const { return append(last, std::make_integer_sequence<int, size>{}); }
    template <class T, int... Is> constexpr auto append(T last, std::integer_sequence<int, Is...>) const {
        return Tuple<Ts..., T>(get<Is>(*this)..., last);
    }
};

template <class Body, int... Is> constexpr void unroll(Body body, std::integer_sequence<int, Is...>) { (body(Number<Is>{}), ...); }
template <int N, class Body> constexpr void static_for(Body body) { unroll(body, std::make_integer_sequence<int, N>{}); }

template <class Length, class Order> struct Merge {
    int stride;
    constexpr int lower(int index) const { return index / Length::value * stride + index % Length::value; }
};

template <class Transforms> struct Descriptor {
    Transforms transforms;
    constexpr int offset(int index) const {
        static_for<Transforms::size>([&](auto i) { index = get<i>(transforms).lower(index); });
        return index;
    }
};

template <int Depth, int Seed> constexpr auto make_transforms(int stride) {
    if constexpr (Depth == 0) {
        return Tuple<>();
    } else {
        using Order = typename Sort<decltype(shuffled<Seed + Depth>(std::make_integer_sequence<int, 6 + Seed % 7>{}))>::type;
        return make_transforms<Depth - 1, Seed>(stride + 1).append(Merge<Number<Seed + Depth>, Order>{stride});
    }
}

template <class From, class To, int Width> struct Transfer {
    static void run(const From& from, const To& to, const float* in, float* out) {
        static_for<Width>([&](auto row) {
            static_for<3>([&](auto column) { out[to.offset(row * 3 + column)] += in[from.offset(row + column)]; });
        });
    }
};

template <int Seed> [[gnu::noinline]] void kernel(const float* in, float* out, int stride) {
    auto a = make_transforms<4, Seed>(stride);
    auto b = make_transforms<3, Seed + 1000>(stride);
    Transfer<Descriptor<decltype(a)>, Descriptor<decltype(b)>, 4>::run({a}, {b}, in, out);
}

void run_all(const float* in, float* out, int stride) {
    static_for<KERNELS>([&](auto seed) { kernel<seed + 1>(in, out, stride); });
}

} // namespace lib_00000
