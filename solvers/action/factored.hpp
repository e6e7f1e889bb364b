#pragma once

#include "linear/matrix.hpp"

namespace sgdcast {

/// x with L L' x = b
inline Vector solve_factored(const Matrix& lower, View b) {
  Vector x(b.begin(), b.end());
  for (size_t i = 0; i < x.size(); ++i) x[i] = (x[i] - dot(lower.row(i).first(i), View(x).first(i))) / lower(i, i);
  for (size_t i = x.size(); i-- > 0;) add_scaled(Span(x).first(i), -(x[i] /= lower(i, i)), lower.row(i).first(i));
  return x;
}

}  // namespace sgdcast
