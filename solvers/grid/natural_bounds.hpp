#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// A place that paths cannot cross: the diffusion across it vanishes and the drift does not lead out, as at zero for a
/// geometric Brownian motion, or the drift has a pole that repels them, as for a radius. Beyond it a model need not be
/// defined.
struct NaturalBound {
  size_t axis;
  size_t side;
  double place;
  bool is_remote;  ///< The diffusion vanishes so fast that no path gets there.
  bool traps;      ///< Paths end there, or approach it for ever (Feller's test).
  double power;    ///< The mass within a small distance of it is this power of the distance.
};

/// The nearest on each side of the start, within two widths of the grid.
std::vector<NaturalBound> natural_bounds(const Grid& grid, const DriftDiffusion& model, const DensityProblem& problem);

/// Makes the bound a final edge of the grid.
void end_at(Grid& grid, const NaturalBound& bound);

/// Whether even cells would converge slowly on the density at the bound.
bool is_singular(const NaturalBound& bound);

/// Ends the grid at the bound with cells that shrink in proportion to their distance from it, down to a share of the
/// axis. The last one holds the rest.
void crowd_towards(Grid& grid, const NaturalBound& bound, double share);

}  // namespace sgdcast
