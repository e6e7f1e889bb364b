#pragma once

#include <array>

#include "core/numbers.hpp"

namespace sgdcast {

/// An explicit Runge-Kutta rule in which each stage steps from the start along the slope of the stage before.
struct Scheme {
  std::array<double, 4> offsets, weights;
  double reach;  ///< Of its stability along the negative axis, over that of the classical rule.
};

/// Of orders four and three.
inline constexpr std::array<Scheme, 2> schemes{{{{0, 0.5, 0.5, 1}, {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6}, 1},
                                                {{0, 0.25, 0.5, 1}, {1.0 / 6, 0, 2.0 / 3, 1.0 / 6}, 1.85}}};

/// A Runge-Kutta-Chebyshev rule of order two (van der Houwen and Sommeijer), whose reach grows as its stages squared.
/// With D_j the move from the start to stage j, and F_j the step's length times the slope there:
///
///     D_j+1 = last D_j + earlier D_j-1 + slope F_j + first F_0
struct ChebyshevScheme {
  struct Stage {
    double offset;  ///< Of its time.
    double last, earlier, slope, first;
  };

  static constexpr size_t least_stages = 3;
  static constexpr size_t most_stages = 16;

  std::vector<Stage> stages;
  double reach;
};

const ChebyshevScheme& chebyshev_scheme(size_t stages);

}  // namespace sgdcast
