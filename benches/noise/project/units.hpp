#pragma once

namespace subject {

struct Length {
  double metres;
};

inline Length operator+(Length a, Length b) { return {a.metres + b.metres}; }
inline Length operator*(Length a, double factor) { return {a.metres * factor}; }

} // namespace subject
