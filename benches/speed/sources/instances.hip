// A file of kernel instances in the style of Composable Kernel. It compiles without ROCm.
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);

namespace lib_00000 {

template <int... Values> struct Sequence {};

template <class T, class Block, class Warp, int Steps> struct Grid {
    __attribute__((device)) static void run(volatile T* out) {
        out[Steps] = out[Steps + 1] * Steps;
        if constexpr (Steps > 0) Grid<T, Block, Warp, Steps - 1>::run(out);
    }
};

template <class G, class T, bool HasTail> __attribute__((global)) void gemm(volatile T* out) {
    G::run(out);
    if (HasTail) out[0] = 0;
}

template <class T, int N> struct Device {
    static void add_kernels(void** kernels) {
        using G = Grid<T, Sequence<256, N, 128, 32, 8, 8>, Sequence<4, 64, 1, N>, N>;
        kernels[0] = (void*)gemm<G, T, true>;
        kernels[1] = (void*)gemm<G, T, false>;
    }
};

template <int... N> void add_instances(void** kernels) {
    (Device<float, N>::add_kernels(kernels), ...);
    (Device<int, N>::add_kernels(kernels), ...);
}

template void add_instances<2, 4, 8, 12, 16>(void**);

} // namespace lib_00000
