#include "tile.hpp"
#include <vector>

template <int Window> float conv_window(const std::vector<float>& image) {
    float sum = 0;
    tile::static_for<Window>([&](auto y) {
        tile::static_for<Window>([&](auto x) { sum += image[tile::Layout<40, 7>::offsets[x + y] % image.size()]; });
    });
    return sum;
}

float conv(const std::vector<float>& image) { return conv_window<3>(image) + conv_window<11>(image); }
