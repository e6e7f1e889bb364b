#include "refine/layout.hpp"

#include "grid/corners.hpp"
#include "grid/scout.hpp"
#include "markov/passage_grid.hpp"
#include "spectrum/refine_spectrum.hpp"

namespace sgdcast {

SpectrumLayout first_spectrum_grid(const DriftDiffusion& guide, const SpectrumProblem& problem,
                                   const GridOptions& options, bool discrete, bool has_momentum) {
  constexpr double beyond_target = 0.15;  // Of the box.
  if (guide.depends_on_time() || problem.target.motion)
    throw OptionError(Option::model, "a spectrum needs a model, a rate and a target that do not depend on time");
  DensityPlan plan{
      .diffusion = discrete ? nullptr : &guide, .of_chain = discrete ? &guide : nullptr, .has_momentum = has_momentum};
  const DensityProblem& around = problem.around;
  if (survey(plan, guide, around, options) > 0.99 && !problem.target) {
    throw SolverError(
        "paths leave every bound, so there is no equilibrium to relax to; give a target, or confine them "
        "with `bounds` and `walls`");
  }
  plan.wells = find_wells(guide, plan.guess, options.bounds);
  plan.guess = box_holding(plan.wells, plan.guess);
  if (problem.target) {
    const Vector goal = scout_target(problem.target, {around.start, Vector(1, 1)}, plan.guess, target_bounds(options));
    for (size_t i = 0; i < goal.size(); ++i) {
      auto& [low, high] = plan.guess[i];
      const double margin = beyond_target * (std::max(high, goal[i]) - std::min(low, goal[i]));
      plan.guess[i] = {std::min(low, goal[i] - margin), std::max(high, goal[i] + margin)};
    }
  }
  Grid grid = first_density_grid(plan, around, options);
  if (!options.cells.empty()) return {grid, plan.wells.size()};
  if (problem.target && !discrete)
    grid = resolving_features(std::move(grid), guide, {around.start, {}, {0}}, problem.target, options.tolerance);
  const bool has_corners =
      !discrete && grade_to_corners(grid, guide, problem.target, options.walls.empty() ? Sides::fixed : Sides::walls);
  return {grid.refined(std::pow(std::max(1.0, problem.modes / 5.0), 0.7 / grid.dimension())), plan.wells.size(),
          has_corners};
}

}  // namespace sgdcast
