#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// A place that paths cannot cross: the diffusion across it vanishes and the drift does not lead out, as at zero for a
/// geometric Brownian motion. Beyond it a model need not be defined.
struct NaturalBound {
  size_t axis;
  size_t side;
  double place;
  bool is_remote;  ///< The diffusion vanishes so fast that no path gets there.
  bool traps;      ///< Paths end there, or approach it for ever (Feller's test).
};

/// The nearest on each side of the start, within two widths of the grid.
std::vector<NaturalBound> natural_bounds(const Grid& grid, const DriftDiffusion& model, const DensityProblem& problem);

/// Makes the bound a final edge of the grid.
void end_at(Grid& grid, const NaturalBound& bound);

}  // namespace sgdcast
