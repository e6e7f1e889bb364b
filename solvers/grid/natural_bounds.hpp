#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// Moves each edge of a guessed grid to the nearest place within reach that paths cannot cross, if there is one, and
/// makes that edge final. There the diffusion across it vanishes and the drift does not lead out, as at zero for a
/// geometric Brownian motion. Beyond it a model need not be defined.
void keep_within_natural_bounds(Grid& grid, const DriftDiffusion& model, const DensityProblem& problem);

}  // namespace sgdcast
