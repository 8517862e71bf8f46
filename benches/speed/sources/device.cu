// A CUDA translation unit that uses the toolkit's libraries.
#include <cub/block/block_reduce.cuh>
#include <cuda/std/array>
#include <cuda/std/tuple>

namespace lib_00000 {

template <class T, int Threads> __global__ void sum(const T* in, T* out) {
    using Reduce = cub::BlockReduce<T, Threads>;
    __shared__ typename Reduce::TempStorage storage;
    auto parts = cuda::std::make_tuple(in[threadIdx.x], cuda::std::array<T, Threads / 32>{});
    T total = Reduce(storage).Sum(cuda::std::get<0>(parts) + cuda::std::get<1>(parts)[0]);
    if (threadIdx.x == 0) *out = total;
}

template __global__ void sum<int, 128>(const int*, int*);
template __global__ void sum<float, 256>(const float*, float*);

} // namespace lib_00000
