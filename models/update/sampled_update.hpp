#pragma once

#include "core/law.hpp"
#include "formula/formula.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// The update direction H (minus the gradient) as formulas. The variables are the state, then one row of `rows`
/// drawn uniformly, then one independent draw from each law.
struct SampledUpdate {
  std::vector<Formula> direction;
  Matrix rows;
  std::vector<Law> laws;
  std::vector<Formula> moments;  ///< <H>, then <HH'> row by row, where they are known in closed form; else empty.
};

}  // namespace sgdcast
