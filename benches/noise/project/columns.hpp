#pragma once
#include <map>
#include <string>
#include <vector>

namespace subject {

struct Column {
  int width;
  double weight;
};

using Columns = std::vector<Column>;

} // namespace subject
