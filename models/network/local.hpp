#pragma once

#include "linear/curves.hpp"

namespace sgdcast {

constexpr size_t max_local_weights = 4000;

/// A network's loss as a quadratic about a trained minimum, with the gradient noise frozen there (Orr 4.2, 6.1).
/// The curvature is the Gauss-Newton matrix. This is the one place where that matrix is formed.
struct LocalQuadratic {
  double least_loss = 0;
  double residual_gain = 0;  ///< What a Newton step from the point found would still take off the loss.
  Vector eigenvalues;
  LinearProblem problem;  ///< With the start as seen from the minimum.
};

/// Descends from the start by conjugate gradient to find the minimum. The model has rows, a loss and one lane.
LocalQuadratic local_quadratic(const LearningModel& network, const Rule& rule, const Start& start,
                               const Observer& observer);

}  // namespace sgdcast
