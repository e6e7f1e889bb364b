#pragma once

#include "ode/gaussian.hpp"
#include "refine/density.hpp"

namespace sgdcast {

/// The means and covariances of normal laws, one a frame, with no picture.
DensitySolution moments_of(const std::vector<Gaussian>& frames);

/// The same, drawn on a grid unless they have diverged.
DensitySolution draw_gaussians(const std::vector<Gaussian>& frames, const DensityProblem& problem,
                               const GridOptions& options, const Observer& observer);

/// Holds so many deviations of each.
Box box_around(const std::vector<Gaussian>& frames, double deviations);

}  // namespace sgdcast
