#pragma once

#include "refine/density.hpp"

// The first grid of a density.
namespace sgdcast {

/// Sets the plan's wells, and its guess so that it holds the paths of `guide` and each well that may come to hold mass.
/// Returns the share of the paths that run away, if the equilibrium is asked.
double survey(DensityPlan& plan, const DriftDiffusion& guide, const DensityProblem& problem,
              const GridOptions& options);

/// A coarse grid that ends at natural bounds, and is graded towards singular walls, thin layers, wells and features.
Grid first_density_grid(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options);

/// Grades a grid towards the narrow features of the plan's diffusion.
Grid resolving_features(Grid grid, const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options);

}  // namespace sgdcast
