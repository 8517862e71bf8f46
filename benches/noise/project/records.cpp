#include "shape.hpp"
#include <map>
#include <vector>

namespace subject {

template <int N> struct Record {
  int id;
  double weight;
};

template <int N> double sum_weights(int count) {
  std::map<int, std::vector<Record<N>>> groups;
  for (int id = 0; id < count; ++id) groups[id % (N + 2)].push_back({id, id * 0.5});
  return groups[0].back().weight;
}

template <int... Is> double sum_all_weights(int count, std::integer_sequence<int, Is...>) {
  return (sum_weights<Is>(count) + ...);
}

double sum_records(int count) { return sum_all_weights(count, std::make_integer_sequence<int, 18 + MORE_RECORDS>{}); }

} // namespace subject
