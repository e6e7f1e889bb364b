#include "refine/layout.hpp"

#include "grid/cooling.hpp"
#include "grid/line.hpp"
#include "grid/natural_bounds.hpp"
#include "grid/scout.hpp"

namespace sgdcast {
namespace {

constexpr double unlikely = 6;      // The logarithm of the odds, beyond the tolerance, against a hop that is left out.
constexpr double lumped = 1e-4;     // Of the tolerance: the share of an axis that the cell at a singular wall spans.
constexpr double light = 100;       // A well that lies so far above another holds nothing at equilibrium.
constexpr double near_bound = 0.1;  // Of an axis.

double end_of(const DensityProblem& problem) { return problem.times.empty() ? 0 : problem.times.back(); }

// Paths try the barrier about as often as the noise carries them across a well, and must diffuse all the way.
bool is_reached(const Well& well, const DriftDiffusion& guide, const DensityProblem& problem, double tolerance) {
  double tries = 1;
  double strides = 0;
  for (size_t i = 0; i < well.centre.size(); ++i) {
    const Vector ends{problem.start[i], well.centre[i]};
    const double spread = max_abs(Line{guide, i, problem.start, 0}.at(ends).second) * end_of(problem);
    tries = std::max(tries, 4 * spread / square(well.widths[i]));
    if (spread > 0) strides += square(ends[1] - ends[0]) / (4 * spread);
  }
  const double odds = unlikely - std::log(tolerance);
  return strides < odds && way_to(well, guide, problem.start).barrier < odds + std::log(tries);
}

// Along the axes on which the noise leaves the first frame after the start far narrower than the cells.
Spot narrow_start(const DriftDiffusion& model, const DensityProblem& problem, const Grid& grid) {
  constexpr double narrow = 0.2;  // In cells.
  constexpr double reach = 3;     // In deviations.
  const auto time = std::ranges::upper_bound(problem.times, 0);
  const size_t d = grid.dimension();
  Spot spot{problem.start, Vector(d, inf)};
  for (size_t i = 0; i < d && time != problem.times.end(); ++i) {
    const double diffusion = Line{model, i, problem.start, 0}.at(Vector{problem.start[i]}).second[0];
    const double deviation =
        std::sqrt(2 * diffusion * *time + (problem.covariance.empty() ? 0 : problem.covariance[i * (d + 1)]));
    if (deviation > 0 && deviation < narrow * grid.axes[i].width(problem.start[i])) spot.widths[i] = reach * deviation;
  }
  return spot;
}

bool is_within(const Well& well, const Box& box) {
  for (size_t i = 0; i < box.size(); ++i) {
    const double margin = well.widths[i] < inf ? well.widths[i] / 2 : 0;
    if (well.centre[i] - margin < box[i][0] || well.centre[i] + margin > box[i][1]) return false;
  }
  return true;
}

}  // namespace

double survey(DensityPlan& plan, const DriftDiffusion& guide, const DensityProblem& problem,
              const GridOptions& options) {
  if (plan.lap && plan.lap->start) {
    plan.guess = plan.lap->guess;
    return 0;
  }
  const Paths kind = plan.diffusion != nullptr && !plan.has_momentum ? Paths::diffuse : Paths::jump;
  Attractors found{options.bounds};
  if (options.bounds.empty())
    found = problem.times.empty() ? scout_attractors(guide, problem, kind)
                                  : Attractors{scout_paths(guide, problem, end_of(problem))};
  plan.guess = found.box;
  for (size_t i = 0; options.bounds.empty() && i < plan.bulk.reach.size(); ++i)
    plan.guess[i] = {std::min(plan.guess[i][0], plan.bulk.reach[i][0]),
                     std::max(plan.guess[i][1], plan.bulk.reach[i][1])};
  // In time and within given bounds, a well matters only if the cells must be graded to it.
  Vector cells;
  if (!problem.times.empty() && !options.bounds.empty() && plan.bulk.spots.empty()) {
    for (const Axis& axis : first_grid(options.bounds, options).axes) cells.push_back(axis.step());
  }
  const std::vector<Well> wells = find_wells(guide, found.box, options.bounds, cells);
  for (const Well& well : wells) {
    const auto is_far_deeper = [&](const Well& other) {
      const double height = &other == &well ? 0 : way_to(well, guide, other.centre).height;
      return height > light && height < inf;
    };
    if (problem.times.empty() && !well.collapses && std::ranges::any_of(wells, is_far_deeper)) continue;
    if (options.bounds.empty() && !is_within(well, found.box)) {
      if (!problem.times.empty() && !is_reached(well, guide, problem, options.tolerance)) continue;
      plan.guess = box_holding({well}, plan.guess);
    }
    plan.wells.push_back(well);
  }
  if (problem.times.empty() && plan.diffusion != nullptr && guide.dimension() == 1) {
    // Noise that vanishes at a bound can draw all the mass to it, against the drift.
    for (const NaturalBound& bound : natural_bounds(first_grid(plan.guess, options), guide, problem)) {
      if (bound.power <= 0 && bound.is_remote && std::ranges::none_of(plan.wells, &Well::collapses))
        plan.wells.assign(1, {{{bound.place}, {inf}}, {}, true});
    }
  }
  if (options.bounds.empty() && problem.times.empty() && std::ranges::any_of(plan.wells, &Well::has_inertia))
    plan.guess = box_holding(plan.wells, plan.wells[0].reach);
  return found.escaping;
}

Grid resolving_features(Grid grid, const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options) {
  if (plan.diffusion != nullptr && options.cells.empty())
    resolve(grid, narrow_features(*plan.diffusion, grid.box(), end_of(problem), options.tolerance));
  if (plan.of_chain != nullptr && options.cells.empty())
    resolve_evenly(grid, narrow_features(*plan.of_chain, grid.box(), end_of(problem), options.tolerance, Paths::jump));
  return grid;
}

Grid first_density_grid(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options) {
  Grid grid = first_grid(options.bounds.empty() ? plan.guess : options.bounds, options);
  const bool may_grade = options.cells.empty() && plan.may_stretch;
  if (may_grade) fit_to_bulk(grid, plan.bulk);
  std::vector<Spot> spots(plan.wells.begin(), plan.wells.end());
  if (plan.diffusion != nullptr) {
    std::vector<NaturalBound> singular;
    for (const NaturalBound& bound : natural_bounds(grid, *plan.diffusion, problem)) {
      if (plan.has_momentum) break;
      const Axis& axis = grid.axes[bound.axis];
      const double beyond = (bound.side == 0 ? 1 : -1) * (axis.edge(bound.side) - bound.place) / axis.length();
      if (options.bounds.empty()) end_at(grid, bound);
      const bool is_edge = options.bounds.empty() ? beyond < near_bound : std::abs(beyond) < square(lumped);
      if (may_grade && is_edge && is_singular(bound) && !axis.is_periodic() &&
          axis.walls[bound.side] != Wall::absorbing)
        singular.push_back(bound);
    }
    for (const NaturalBound& bound : singular) crowd_towards(grid, bound, lumped * options.tolerance);
    if (!options.bounds.empty())
      std::ranges::copy(wall_layers(*plan.diffusion, grid, problem.start, end_of(problem) / 2),
                        std::back_inserter(spots));
  }
  if (may_grade && plan.diffusion != nullptr && grid.dimension() > 1)
    spots.push_back(narrow_start(*plan.diffusion, problem, grid));
  const DriftDiffusion* guide = plan.diffusion != nullptr ? plan.diffusion : plan.of_chain;
  if (may_grade && guide != nullptr && guide->depends_on_time() && plan.bulk.spots.empty()) {
    std::ranges::move(cooled_wells(*guide, grid.box(), problem.times), std::back_inserter(spots));
    // Under a rate that warms up, the law is still narrow when it sets out.
    if (grid.dimension() == 1 && !(plan.lap && plan.lap->start)) {
      std::ranges::copy_if(scout_bulk(*guide, problem), std::back_inserter(spots),
                           [&](const Spot& spot) { return spot.widths[0] > lumped * grid.axes[0].step(); });
    }
  }
  if (may_grade) grade(grid, spots);
  if (may_grade && problem.times.empty()) {  // Wells that are too many for that.
    spots.clear();
    std::ranges::copy_if(plan.wells, std::back_inserter(spots),
                         [&](const Well& well) { return !well.collapses && is_within(well, grid.box()); });
    resolve_evenly(grid, spots);
  }
  return resolving_features(grid, plan, problem, options);
}

}  // namespace sgdcast
