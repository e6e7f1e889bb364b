#pragma once

#include "grid/effort.hpp"
#include "grid/targets.hpp"
#include "markov/passage_fields.hpp"
#include "markov/passage_grid.hpp"
#include "markov/passage_law.hpp"
#include "refine/policy.hpp"

namespace sgdcast {

/// One way to find the law on a given grid, with an error from time stepping well below the tolerance.
struct PassageScheme {
  std::function<PassageLaw(const Grid& grid, double tolerance, Effort& effort)> solve;
  double order = 2;  ///< See `refinement_error`.
  bool discrete = false;
  double effort = refining_effort;     ///< For refining to a tolerance.
  double least_order = 0;              ///< See `Policy`.
  bool has_momentum = false;           ///< The grid is then that of the weight alone, which no natural bound stops.
  bool meets_thin_targets = false;     ///< Of a chain: whether it does so whatever the cells.
  bool feels_corners = false;          ///< Of the target, as a diffusion does.
  size_t most_cells = max_grid_cells;  ///< For refining to a tolerance.
  /// Optional: the grid on which to judge the bounds, from the usual one. It is called first.
  std::function<Grid(const PassageGrid& first)> rough;
  /// Optional: the grid from which to climb, once the bounds are settled.
  std::function<Grid(Grid grid, Effort& effort)> graded;
  /// Optional, for a diffusion: the same from the widest bounds that were tried, which it cuts back itself. Features
  /// and corners get their cells after it.
  decltype(graded) crowded;
  /// Optional: a sturdier `solve` that judges the bounds, and can do so on the first grid that sees the target.
  decltype(solve) solve_roughly;
};

struct PassageSolution {
  PassageLaw law;
  Summary summary;
  FieldPicture fields;  ///< It has no axes unless they were asked for.
};

/// Chooses and widens the bounds, and refines to the tolerance. `model` only serves to lay out the first grid.
PassageSolution refine_passage(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
                               const Condition& target, const Splitting& splitting, const GridOptions& options,
                               const Observer& observer);

}  // namespace sgdcast
