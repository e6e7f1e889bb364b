#include "markov/passage_grid.hpp"

#include <fmt/format.h>

#include "core/scalar_search.hpp"
#include "grid/line.hpp"
#include "grid/natural_bounds.hpp"
#include "grid/scout.hpp"
#include "grid/targets.hpp"
#include "grid/wells.hpp"

namespace sgdcast {
namespace {

constexpr double least_reach = 0.4;  // Of the scale, either side of the centre.
constexpr double touching = 1e-6;    // Of an axis.
constexpr double beyond_goals = 1.15;
constexpr double near_bound = 0.05;  // Of the way to a natural bound: where a logarithmic axis first ends.
constexpr double hair = 1e-9;
constexpr double farthest = 1e300;
constexpr size_t cheap_cells = 14;

// Fine between the start and the target, and stretched to hold the paths beyond them.
Grid guessed_grid(Box paths, View start, View goal, const GridOptions& options) {
  Grid grid = first_grid(paths, options);
  double distance = 0;
  for (size_t i = 0; i < start.size(); ++i) distance += square(goal[i] - start[i]);
  // Paths that run away would spend all the cells. Widening finds out whether the far field matters.
  const double reach = start.size() > 1 && distance > 0 ? 15 * std::sqrt(distance) : inf;
  for (size_t i = 0; i < start.size(); ++i)
    paths[i] = {std::max(paths[i][0], start[i] - reach), std::min(paths[i][1], start[i] + reach)};
  for (size_t i = 0; i < start.size(); ++i) {
    const double centre = (start[i] + goal[i]) / 2;
    const double width = paths[i][1] - paths[i][0];
    const double scale =
        2 * std::max({std::abs(goal[i] - start[i]), std::min(width / 4, std::sqrt(distance)), width / 1000});
    Axis& axis = grid.axes[i];
    axis.map = {centre, scale};
    axis.set_edge(0, std::min(paths[i][0], centre - least_reach * scale));
    axis.set_edge(1, std::max(paths[i][1], centre + least_reach * scale));
    if (options.cells.empty()) axis.cells = std::max(axis.cells, ceil_size(axis.cells * (axis.high - axis.low) / 3));
  }
  return grid;
}

// The nearest point of the target on the start's side of the bounds; empty if there is none.
Vector reachable_goal(const Condition& target, const DensityProblem& problem, const Box& box,
                      const std::vector<NaturalBound>& bounds) {
  Box limits(box.size(), {-farthest, farthest});
  for (const NaturalBound& bound : bounds) {
    limits[bound.axis][bound.side] =
        bound.place + (bound.is_remote ? hair : -hair) * (problem.start[bound.axis] - bound.place);
  }
  try {
    return scout_target(target, problem, box, limits);
  } catch (const InputError&) {
    return {};
  }
}

// The nearest point of each part of the target that natural bounds do not cut off.
std::vector<Vector> goals_of(const std::vector<Condition>& parts, const DensityProblem& problem, const Box& box,
                             const std::vector<NaturalBound>& natural, const GridOptions& options) {
  std::vector<Vector> goals;
  for (size_t k = 0; parts.size() > 1 && k < parts.size(); ++k) {
    try {
      goals.push_back(scout_target(parts[k], problem, box, target_bounds(options)));
    } catch (const OptionError& error) {
      throw OptionError(Option::target, fmt::format("number {}: {}", k + 1, error.what()));
    }
    if (options.bounds.empty() && !natural.empty()) goals.back() = reachable_goal(parts[k], problem, box, natural);
  }
  std::erase(goals, Vector());
  return goals;
}

// A natural bound that traps paths absorbs them. One that they approach only slowly is put infinitely far away, on a
// logarithmic axis, and widening decides how near it they get.
void follow_bounds(Grid& grid, const std::vector<NaturalBound>& bounds, View start, View goal,
                   const GridOptions& options) {
  for (const NaturalBound& bound : bounds) {
    Axis& axis = grid.axes[bound.axis];
    const double inward = bound.side == 0 ? 1 : -1;
    const double width = axis.length();
    const double to_start = inward * (start[bound.axis] - bound.place);
    const double to_goal = inward * (goal[bound.axis] - bound.place);
    const bool is_guessed = options.bounds.empty();
    if (!is_guessed && std::abs(axis.edge(bound.side) - bound.place) > touching * width) continue;
    const double nearest = std::min(to_start, to_goal);
    const bool is_slow = bound.is_remote || (grid.dimension() == 1 && !bound.traps);
    if (is_guessed && is_slow && nearest > touching * width &&
        std::ranges::count(bounds, bound.axis, &NaturalBound::axis) == 1) {
      axis.approach(bound.side, bound.place, near_bound * nearest);
    } else {
      end_at(grid, bound);
    }
    if (bound.traps) axis.walls[bound.side] = Wall::absorbing;
  }
}

// The wells on the start's side of the target that weigh in the mean time. A deep one does, however rarely paths get
// in.
std::vector<Well> traps_of(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                           const Box& box, const GridOptions& options) {
  constexpr double unlikely = 8;  // The logarithm of a weight, beyond the tolerance, that is left out.
  std::vector<Well> wells = find_wells(model, box, options.bounds);
  std::erase_if(wells, [&](const Well& well) {
    const Way way = way_to(well, model, problem.start, target);
    return well.collapses || way.is_cut || (!well.has_inertia && way.height > unlikely - std::log(options.tolerance));
  });
  return wells;
}

// In three dimensions spare cells are dear even on a rough grid, and a passage hardly feels where the potential lies
// far above its barrier.
Box reach_of(const Well& trap, const DriftDiffusion& model, const Vector& goal) {
  constexpr double far_above = 11;
  Box reach = trap.reach;
  if (reach.size() < 3) return reach;
  const double widths = std::sqrt((way_to({{goal}}, model, trap.centre).barrier + far_above) / 2);
  for (size_t i = 0; i < reach.size(); ++i) {
    const double most = widths * trap.widths[i];
    for (double& end : reach[i]) end = std::clamp(end, trap.centre[i] - most, trap.centre[i] + most);
  }
  return reach;
}

// Along an axis without noise the differences are of first order in the last cells before the target, and the solution
// has a corner there.
std::vector<Spot> inertial_edges(const DriftDiffusion& model, const Grid& grid, const Vector& start,
                                 const Condition& target) {
  std::vector<Spot> edges;
  for (size_t i = 0; start.size() > 1 && i < start.size(); ++i) {
    std::vector<Vector> places;
    for (const double x : start) places.push_back({x});
    const Vector along = places[i] = Grid{{grid.axes[i]}}.refined(100).points();
    if (max_abs(Line{model, i, start, 0}.at(grid.axes[i].nodes()).second) > 0) continue;
    Vector inside(along.size());
    target(product_points(places), inside);
    for (size_t k = 0; k + 1 < inside.size(); ++k) {
      if (inside[k] == inside[k + 1]) continue;
      Spot& edge = edges.emplace_back(Spot{start, Vector(start.size(), inf)});
      edge.centre[i] = along[k];
      edge.widths[i] = grid.axes[i].width(along[k]) / 30;
    }
  }
  return edges;
}

// Whether a thin part of the target goes on along every axis, at whatever slant: the line that crosses it most squarely
// still meets it when moved aside by a cell, and by several times its thickness. One way will do, since it may curve.
bool is_sheet(const Spot& part, const Condition& target, const Grid& grid) {
  constexpr double several = 8;
  Vector cells;
  Vector thickness;
  Box point;
  for (size_t i = 0; i < grid.dimension(); ++i) {
    cells.push_back(grid.axes[i].width(part.centre[i]));
    thickness.push_back(part.widths[i] / cells[i]);
    point.push_back({part.centre[i], part.centre[i]});
  }
  const size_t across = std::ranges::min_element(thickness) - thickness.begin();
  const double aside = std::max(1.0, several * thickness[across]);
  const double reach = several * aside * cells[across];
  const Box way{{part.centre[across] - reach, part.centre[across] + reach}};
  const auto is_met = [&](size_t axis, double shift) {
    Box moved = point;
    moved[axis].fill(part.centre[axis] + shift * cells[axis]);
    Condition line;
    line.enclose = [&](const Box& stretch) {
      moved[across] = stretch[0];
      return target.enclose(moved);
    };
    return !narrow_parts(line, way).empty();
  };
  for (size_t i = 0; i < grid.dimension(); ++i) {
    if (i != across && !is_met(i, aside) && !is_met(i, -aside)) return false;
  }
  return true;
}

}  // namespace

std::vector<Spot> outside(const Condition& target, std::vector<Spot> spots) {
  std::erase_if(spots, [&](const Spot& spot) {
    double inside = 0;
    target(spot.centre, {&inside, 1});
    return inside != 0 && !target.motion;
  });
  return spots;
}

Grid resolving_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                        double tolerance) {
  if (grid.dimension() > 1) {
    // The links between the nodes meet a thin sheet, but can all pass a thin rod or a small ball.
    std::vector<Spot> spots = narrow_parts(target, grid.box());
    std::erase_if(spots, [&](const Spot& spot) { return is_sheet(spot, target, grid); });
    grade(grid, spots);
  }
  // In three dimensions the ladder needs cheap rungs. One that misses the target says so.
  for (size_t i = 0; grid.dimension() == 3 && i < 3; ++i) {
    size_t& cells = grid.axes[i].cells;
    cells = std::clamp(cheap_cells, cells / 2, cells);
  }
  resolve(grid, outside(target, narrow_features(model, grid.box(), problem.times.back(), tolerance)));
  return grid;
}

Grid graded_to_edges(Grid grid, const DriftDiffusion& guide, const Condition& target) {
  constexpr double layer = 0.25;  // In jumps.
  constexpr double cells_per_fold = 3;
  constexpr double thinnest = 1.0 / 16;  // In cells.
  constexpr size_t most_edges = 4;
  const Vector edges = edges_of(target, grid.axes[0], most_edges + 1);
  if (edges.empty() || edges.size() > most_edges || grid.axes[0].is_periodic()) return grid;
  const Vector noise = Line{guide, 0, {0}, 0}.at(edges).second;
  for (size_t k = 0; k < edges.size(); ++k) {
    const double scale = std::max(layer * std::sqrt(2 * noise[k]), thinnest * grid.axes[0].width(edges[k]));
    if (std::isfinite(scale)) grid.axes[0].focus(edges[k], scale, cells_per_fold);
  }
  return grid;
}

Grid ending_at(Grid grid, const Condition& target) {
  constexpr size_t fewest_cells = 8;
  constexpr double overlap = 1e-6;  // Of the axis.
  for (size_t k = 0; k < 2 * grid.dimension(); ++k) {
    Axis& axis = grid.axes[k / 2];
    const size_t side = k % 2;
    Box slab = grid.box();
    const double covered = narrowed({axis.edge(side), axis.edge(1 - side)}, 30, [&](double place) {
                             slab[k / 2][1 - side] = place;
                             return target.enclose(slab).low > 0;
                           }).inside;
    const double end = std::lerp(covered, axis.edge(1 - side), -overlap);
    if (end <= axis.edge(0) || end >= axis.edge(1)) continue;
    const double step = axis.step();
    axis.set_edge(side, end);
    axis.cells = std::max(fewest_cells, ceil_size((axis.high - axis.low) / step));
  }
  return grid;
}

std::optional<PassageGrid> first_passage_grid(const DriftDiffusion& model, const DensityProblem& problem,
                                              const Condition& target, const std::vector<Condition>& parts,
                                              const GridOptions& options, PassageKind kind) {
  const bool is_diffusion = kind.is_diffusion;
  Box box = options.bounds.empty() ? scout_paths(model, problem, problem.times.back(), target) : options.bounds;
  const std::vector<Well> traps = traps_of(model, problem, target, box, options);
  if (options.bounds.empty() && std::ranges::any_of(traps, &Well::has_inertia))
    box = box_holding(traps, scout_paths(model, problem, 0));
  Vector goal = scout_target(target, problem, box, target_bounds(options));
  const std::vector<NaturalBound> natural = options.walls.empty() && kind.keeps_natural_bounds
                                                ? natural_bounds(first_grid(box, options), model, problem)
                                                : std::vector<NaturalBound>();
  if (options.bounds.empty() && !natural.empty()) goal = reachable_goal(target, problem, box, natural);
  if (goal.empty()) return std::nullopt;
  Grid grid = options.bounds.empty() ? guessed_grid(box, problem.start, goal, options) : first_grid(box, options);
  std::vector<Vector> goals = goals_of(parts, problem, box, natural, options);
  goals.push_back(goal);
  Box core;
  for (size_t i = 0; i < box.size(); ++i) {
    core.push_back({problem.start[i], problem.start[i]});
    for (const Vector& each : goals) core[i] = {std::min(core[i][0], each[i]), std::max(core[i][1], each[i])};
    for (size_t side = 0; goals.size() > 1 && options.bounds.empty() && side < 2; ++side)
      grid.axes[i].extend_to(side, std::lerp(core[i][1 - side], core[i][side], beyond_goals));
  }
  follow_bounds(grid, natural, problem.start, goal, options);
  for (const Well& trap : traps) {
    Box reach = reach_of(trap, model, goal);
    for (const NaturalBound& bound : natural) {
      double& end = reach[bound.axis][bound.side];
      if ((end < bound.place) == (bound.side == 0)) end = std::lerp(bound.place, trap.centre[bound.axis], near_bound);
    }
    for (size_t k = 0; options.bounds.empty() && k < 2 * box.size(); ++k)
      grid.axes[k / 2].extend_to(k % 2, reach[k / 2][k % 2]);
  }
  for (size_t i = 0; i < options.cells.size(); ++i) grid.axes[i].cells = options.cells[i];
  if (options.cells.empty()) {
    std::vector<Spot> spots(traps.begin(), traps.end());
    if (is_diffusion && !options.walls.empty())
      std::ranges::copy(wall_layers(model, grid, problem.start, problem.times.back() / 2), std::back_inserter(spots));
    if (is_diffusion) std::ranges::copy(inertial_edges(model, grid, problem.start, target), std::back_inserter(spots));
    grade(grid, spots);
    if (is_diffusion) grid = resolving_features(std::move(grid), model, problem, target, options.tolerance);
  }
  return PassageGrid{std::move(grid), std::move(core), std::move(goal)};
}

}  // namespace sgdcast
