#pragma once

#include <array>

namespace sgdcast {

/// An explicit Runge-Kutta rule in which each stage steps from the start along the slope of the stage before.
struct Scheme {
  std::array<double, 4> offsets, weights;
  double reach;  ///< Of its stability along the negative axis, over that of the classical rule.
  double age;    ///< The time so far must be at least this many steps.
};

/// Of orders four, three and two. The last two trade accuracy for stability. What still moves at the time t has changed
/// by a bounded factor, so its rate is a bounded multiple of 1/t, and they follow it once the steps are short against
/// t.
inline constexpr std::array<Scheme, 3> schemes{{{{0, 0.5, 0.5, 1}, {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6}, 1, 0},
                                                {{0, 0.25, 0.5, 1}, {1.0 / 6, 0, 2.0 / 3, 1.0 / 6}, 1.85, 25},
                                                {{0, 0.05153, 0.1696, 0.5}, {0, 0, 0, 1}, 3.85, 80}}};

}  // namespace sgdcast
