#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// Throws OptionError unless the shapes fit, the start is inside the bounds and the grid fits in memory.
void check_grid_problem(size_t dimension, const DensityProblem& problem, const GridOptions& options);

/// A coarse grid over the box with the user's walls, or the user's own cells.
Grid first_grid(const Box& box, const GridOptions& options);

/// In one dimension, the grid refined until no peak or band of the coefficients lies unseen between two nodes. Several
/// coarse grids would otherwise agree on a model without it. It stops at a thousand cells.
Grid seeing_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem);

}  // namespace sgdcast
