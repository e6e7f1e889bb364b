#pragma once

#include "refine/density.hpp"

// A density that spreads from a point needs fine cells early and wide bounds late, but never both at once.
namespace sgdcast {

/// The output times, cut wherever the paths of `guide` have spread to several times their range at the last cut.
std::vector<Vector> stages_of(const DriftDiffusion& guide, const DensityProblem& problem);

/// The solutions of successive stages as one, on axes that are everywhere as fine as the finest of theirs. A
/// stage counts with as many frames as it has masses.
DensitySolution joined(std::vector<DensitySolution> stages, const DensityProblem& problem, const GridOptions& options);

}  // namespace sgdcast
