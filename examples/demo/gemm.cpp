#include "tile.hpp"
#include <vector>

template <int Tile, int Seed> float gemm_tile(const std::vector<float>& a) {
    float sum = 0;
    tile::static_for<Tile>([&](auto i) { sum += a[tile::Layout<Tile, Seed>::offsets[i] % a.size()]; });
    return sum;
}

float gemm(const std::vector<float>& a) { return gemm_tile<32, 1>(a) + gemm_tile<48, 2>(a) + gemm_tile<64, 3>(a); }
