#pragma once

#include <optional>

#include "grid/features.hpp"

namespace sgdcast {

struct PassageGrid {
  Grid grid;
  Box core;     ///< Holds the start, and the nearest point of each target.
  Vector goal;  ///< The nearest of all.
};

struct PassageKind {
  bool is_diffusion;
  bool keeps_natural_bounds;
};

/// The coarse grid from which a passage is refined. There is none if natural bounds cut the target off. `parts` are
/// those of the target, or empty.
std::optional<PassageGrid> first_passage_grid(const DriftDiffusion& model, const DensityProblem& problem,
                                              const Condition& target, const std::vector<Condition>& parts,
                                              const GridOptions& options, PassageKind kind);

/// The spots that paths can meet before the target.
std::vector<Spot> outside(const Condition& target, std::vector<Spot> spots);

/// Grades a grid towards the narrow features of a diffusion, and the small parts of its target.
Grid resolving_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                        double tolerance);

/// Cuts off each side that the target covers. That saves cells, and a flat target then lies alike among the nodes of
/// every grid, so that the error falls smoothly. The target must have `enclose`.
Grid ending_at(Grid grid, const Condition& target);

/// For a chain on a line, with continuous draws. Its answers bend within a jump of each edge of the target.
Grid graded_to_edges(Grid grid, const DriftDiffusion& guide, const Condition& target);

}  // namespace sgdcast
