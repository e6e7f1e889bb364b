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

/// The states at which a formula in them is neither zero nor undefined. It may be called from several threads.
inline Condition condition_of(const Formula& formula, size_t dimension) {
  return [program = std::make_shared<const Program>(std::vector{apply(Op::less, 0, apply(Op::abs, formula))}),
          dimension](View points, Span values) { Evaluator(*program).evaluate(rows_of(points, dimension), values); };
}

}  // namespace sgdcast
