#pragma once

#include "formula/program.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// The rows of an (axis, point) array, as an Evaluator takes them.
inline std::vector<View> rows_of(View points, size_t dimension) {
  std::vector<View> rows(dimension);
  for (size_t i = 0; i < dimension; ++i)
    rows[i] = points.subspan(i * (points.size() / dimension), points.size() / dimension);
  return rows;
}

/// The states at which a formula in them, and in the time as the variable after them, is neither zero nor undefined.
/// It may be called from several threads.
Condition condition_of(const Formula& formula, size_t dimension);

}  // namespace sgdcast
