#pragma once

#include <optional>

#include "sgdcast/density.hpp"

namespace sgdcast {

/// The chain  w' = w + rate H(w)  in one dimension, about a point at which <H> is zero and falls.
struct HermiteProblem {
  /// jump_moments[k - 1][j] is the coefficient of (w - centre)^j in <H^k>. Those left out are zero. The series up to
  /// rate^n needs all with k + j <= 2 n + 2.
  std::vector<std::vector<double>> jump_moments;
  double rate = 0;
  double centre = 0;
  /// The highest power of the rate to keep, up to 16. The series diverges, so by default it stops before its smallest
  /// term.
  std::optional<std::size_t> order;
};

/// The equilibrium as a series of Hermite functions, as the group "perturbation": density, mean, covariance, moment,
/// hermite_coefficient, order_used and suggested_order. The options are for the grid on which the density is drawn.
Result expand_equilibrium(const HermiteProblem& problem, const GridOptions& options = {},
                          const Observer& observer = {});

}  // namespace sgdcast
