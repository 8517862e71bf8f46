#include "columns.hpp"
#include "shape.hpp"

namespace subject {

double widen(Columns &columns, int width) {
  columns.push_back({width, 1.0 / Iota<12>::type::volume});
  std::map<int, double> weights{{width, 2.0}};
  double sum = weights[1] + strides(std::make_integer_sequence<int, 40 + MORE_COLUMNS>{});
  for (const Column &column : columns) sum += column.width * column.weight;
  return sum;
}

} // namespace subject
