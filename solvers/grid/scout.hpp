#pragma once

#include "grid/features.hpp"
#include "grid/first_grid.hpp"

// First guesses at bounds, from a few hundred crude sample paths with a fixed seed. The solvers then widen them.
namespace sgdcast {

/// Holds the paths from the start up to `end`, or until they meet the target if there is one.
Box scout_paths(const DriftDiffusion& model, const DensityProblem& problem, double end, const Condition& target = {});

struct Attractors {
  Box box;                 ///< Holds every attractor found from starts at many scales, also behind high barriers.
  double escaping = 0;     ///< The share of those starts from which paths leave every bound.
  std::vector<Spot> bulk;  ///< Where each path stays; not finite if it does not.
};

Attractors scout_attractors(const DriftDiffusion& model, const DensityProblem& problem, Paths kind);

/// The medians and deviations of the paths, from the first output time that has a density to the last.
std::vector<Spot> scout_bulk(const DriftDiffusion& model, const DensityProblem& problem);

/// The user's bounds, and a hair beyond each absorbing wall: a path absorbed there has arrived if the target holds
/// there.
Box target_bounds(const GridOptions& options);

/// The point of the target that is nearest the start, within the bounds if there are any. `box` gives the scale of
/// each axis. Throws InputError if none is found, or if a point start lies in the target.
Vector scout_target(const Condition& target, const DensityProblem& problem, const Box& box, const Box& bounds);

}  // namespace sgdcast
