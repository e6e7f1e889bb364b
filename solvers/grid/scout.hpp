#pragma once

#include "grid/grid.hpp"

// First guesses at bounds, from a few hundred crude sample paths with a fixed seed. The solvers then widen them.
namespace sgdcast {

using Box = std::vector<std::array<double, 2>>;

/// Holds the paths from the start up to `end`, or until they meet the target if there is one.
Box scout_paths(const DriftDiffusion& model, const DensityProblem& problem, double end, const Condition& target = {});

struct Attractors {
  Box box;              ///< Holds every attractor found from starts at many scales, also behind high barriers.
  double escaping = 0;  ///< The share of those starts from which paths leave every bound.
};

Attractors scout_attractors(const DriftDiffusion& model, const DensityProblem& problem);

/// The point of the target that is nearest the start, within the bounds if there are any. `box` gives the scale of
/// each axis. Throws InputError if none is found, or if a point start lies in the target.
Vector scout_target(const Condition& target, const DensityProblem& problem, const Box& box, const Box& bounds);

/// Throws InputError unless the shapes fit, the start is inside the bounds and the grid fits in memory.
void check_grid_problem(size_t dimension, const DensityProblem& problem, const GridOptions& options);

/// A coarse grid over the box with the user's walls, or the user's own cells.
Grid first_grid(const Box& box, const GridOptions& options);

/// In one dimension, the grid refined until no peak or band of the coefficients lies unseen between two nodes. Several
/// coarse grids would otherwise agree on a model without it. Features under a thousandth of the width may yet be
/// missed.
Grid seeing_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem);

}  // namespace sgdcast
