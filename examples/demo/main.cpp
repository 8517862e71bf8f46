#include "tile.hpp"
#include <iostream>
#include <vector>

float gemm(const std::vector<float>& a);
float conv(const std::vector<float>& image);

template <int Block> struct Pipeline {
    static float run(const std::vector<float>& data) {
        float sum = gemm(data) + conv(data);
        tile::static_for<Block>([&](auto i) { sum += tile::Layout<Block, Block>::offsets[i]; });
        return sum;
    }
};

int main() {
    const std::vector<float> data(1024, 0.5f);
    std::cout << Pipeline<24>::run(data) + Pipeline<56>::run(data) << '\n';
}
