#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// Throws OptionError unless the shapes fit, the start is inside the bounds and the grid fits in memory.
void check_grid_problem(size_t dimension, const DensityProblem& problem, const GridOptions& options);

/// A coarse grid over the box with the user's walls, or the user's own cells.
Grid first_grid(const Box& box, const GridOptions& options);

}  // namespace sgdcast
