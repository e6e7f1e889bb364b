#pragma once

#include <optional>

#include "grid/grid.hpp"

namespace sgdcast {

struct PassageGrid {
  Grid grid;
  Vector goal;  ///< The point of the target that is nearest the start.
};

/// The coarse grid from which a passage is refined. If `is_diffusion` it keeps to the model's natural bounds, and there
/// is none if they cut the target off.
std::optional<PassageGrid> first_passage_grid(const DriftDiffusion& model, const DensityProblem& problem,
                                              const Condition& target, const GridOptions& options, bool is_diffusion);

/// Grades a grid towards the narrow features of a diffusion, and the small parts of its target.
Grid resolving_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                        double tolerance);

}  // namespace sgdcast
