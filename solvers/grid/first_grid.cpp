#include "grid/first_grid.hpp"

#include <fmt/format.h>

namespace sgdcast {

void check_grid_problem(size_t dimension, const DensityProblem& problem, const GridOptions& options) {
  if (dimension == 0 || dimension > max_grid_dimension)
    throw OptionError(Option::model, fmt::format("grids serve one to three dimensions, not {}", dimension));
  const auto fits = [&](size_t size, size_t wanted) { return size == 0 || size == wanted; };
  if (problem.start.size() != dimension || !fits(problem.covariance.size(), dimension * dimension) ||
      !fits(problem.names.size(), dimension)) {
    throw OptionError(Option::start,
                      fmt::format("the start and the names must have the model's dimension, {}", dimension));
  }
  if (!fits(options.bounds.size(), dimension) || !fits(options.walls.size(), dimension) ||
      !fits(options.cells.size(), dimension)) {
    throw OptionError(Option::grid,
                      fmt::format("bounds, walls and cells need one entry for each of the {} axes", dimension));
  }
  if (!std::ranges::is_sorted(problem.times, std::less_equal()) || !all_finite(problem.times) ||
      (!problem.times.empty() && problem.times[0] < 0)) {
    throw OptionError(Option::times, "the times must increase from zero or later");
  }
  if (!(options.tolerance > 0)) throw OptionError(Option::tolerance, "the tolerance must be positive");
  if (!options.walls.empty() && options.bounds.empty())
    throw OptionError(Option::walls, "walls stand at the bounds; give `bounds` too");
  for (const std::array<Wall, 2>& walls : options.walls) {
    if (problem.times.empty() && absorbs(walls)) {
      throw OptionError(Option::walls,
                        "an absorbing wall leaves no mass at equilibrium; ask for the density or a passage");
    }
  }
  double cells = 1;
  for (const size_t count : options.cells) cells *= count;
  if (cells > max_grid_cells || std::ranges::any_of(options.cells, [](size_t count) { return count < 8; })) {
    throw OptionError(
        Option::cells,
        fmt::format("a grid needs 8 cells on each axis, and fits in memory up to {} in all; this one has {:.0f}. "
                    "Change it, or remove `cells` to have it chosen",
                    max_grid_cells, cells));
  }
  constexpr double narrowest = 1e-9;
  constexpr double widest = 1e100;
  for (size_t i = 0; i < options.bounds.size(); ++i) {
    const auto [low, high] = options.bounds[i];
    if (!(high - low > narrowest * std::abs(high) && high - low > 1 / widest && high - low < widest))
      throw OptionError(Option::bounds, "each pair must be [low, high] with low below high");
    if (!options.walls.empty() && (options.walls[i][0] == Wall::periodic) != (options.walls[i][1] == Wall::periodic)) {
      throw OptionError(Option::walls, "an axis is periodic at both ends or at neither");
    }
    if (!problem.times.empty() && (problem.start[i] < low || problem.start[i] > high)) {
      throw OptionError(Option::start,
                        fmt::format("the start {} is outside `bounds` [{}, {}]; move it, or widen or remove the bounds",
                                    problem.start[i], low, high));
    }
  }
}

Grid first_grid(const Box& box, const GridOptions& options) {
  Grid grid;
  for (size_t i = 0; i < box.size(); ++i) {
    const size_t coarse = box.size() == 1 ? 36 : box.size() == 2 ? 24 : 14;
    grid.axes.push_back({box[i][0], box[i][1], options.cells.empty() ? coarse : options.cells[i]});
    if (!options.walls.empty()) grid.axes[i].walls = options.walls[i];
  }
  return grid;
}

}  // namespace sgdcast
