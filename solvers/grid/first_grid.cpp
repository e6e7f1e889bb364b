#include "grid/first_grid.hpp"

#include <fmt/format.h>

#include "linear/matrix.hpp"

namespace sgdcast {

void check_grid_problem(size_t dimension, const DensityProblem& problem, const GridOptions& options) {
  if (dimension == 0 || dimension > max_grid_dimension)
    throw InputError("model", fmt::format("grids serve one to three dimensions, not {}", dimension));
  const auto fits = [&](size_t size, size_t wanted) { return size == 0 || size == wanted; };
  if (problem.start.size() != dimension || !fits(problem.covariance.size(), dimension * dimension) ||
      !fits(problem.names.size(), dimension)) {
    throw InputError("start", fmt::format("the start and the names must have the model's dimension, {}", dimension));
  }
  if (!fits(options.bounds.size(), dimension) || !fits(options.walls.size(), dimension) ||
      !fits(options.cells.size(), dimension)) {
    throw InputError("grid", fmt::format("bounds, walls and cells need one entry for each of the {} axes", dimension));
  }
  if (!std::ranges::is_sorted(problem.times, std::less_equal()) || !all_finite(problem.times) ||
      (!problem.times.empty() && problem.times[0] < 0)) {
    throw InputError("question.times", "the times must increase from zero or later");
  }
  if (!(options.tolerance > 0)) throw InputError("grid.tolerance", "the tolerance must be positive");
  if (!options.walls.empty() && options.bounds.empty())
    throw InputError("grid.walls", "walls stand at the bounds; give grid.bounds too");
  for (const std::array<Wall, 2>& walls : options.walls) {
    if (problem.times.empty() && absorbs(walls)) {
      throw InputError("grid.walls",
                       "an absorbing wall leaves no mass at equilibrium; ask for the density or a passage");
    }
  }
  double cells = 1;
  for (const size_t count : options.cells) cells *= count;
  if (cells > max_grid_cells || std::ranges::any_of(options.cells, [](size_t count) { return count < 8; })) {
    throw InputError(
        "grid.cells",
        fmt::format("a grid needs 8 cells on each axis, and fits in memory up to {} in all; this one has {:.0f}. "
                    "Change it, or remove grid.cells to have it chosen",
                    max_grid_cells, cells));
  }
  for (size_t i = 0; i < options.bounds.size(); ++i) {
    const auto [low, high] = options.bounds[i];
    if (!(high - low > 1e-9 * std::abs(high) && high - low > 1e-100 && high - low < 1e100))
      throw InputError("grid.bounds", "each pair must be [low, high] with low below high");
    if (!options.walls.empty() && (options.walls[i][0] == Wall::periodic) != (options.walls[i][1] == Wall::periodic)) {
      throw InputError("grid.walls", "an axis is periodic at both ends or at neither");
    }
    if (!problem.times.empty() && (problem.start[i] < low || problem.start[i] > high)) {
      throw InputError(
          "start.at",
          fmt::format("the start {} is outside grid.bounds [{}, {}]; move it, or widen or remove the bounds",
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

Grid seeing_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem) {
  if (grid.dimension() > 1) return grid;
  const Vector points = grid.refined(1024.0 / grid.size()).points();
  Matrix values(2, points.size());
  model.coefficients(problem.times.empty() ? 0 : problem.times.back() / 2, points, values.row(0), values.row(1));
  const auto hides = [](View fine, size_t step) {
    const double floor = 0.03 * sum_abs(fine) / fine.size();
    for (size_t k = 0; k + step < fine.size(); ++k) {
      const auto [low, high] = std::minmax(fine[k], fine[k + step]);
      const double allowed = 0.1 * (std::abs(low) + std::abs(high)) + floor;
      if (fine[k + step / 2] < low - allowed || fine[k + step / 2] > high + allowed) return true;
    }
    return false;
  };
  for (size_t step = points.size() / grid.size(); step > 1; step = points.size() / grid.size()) {
    if (!hides(values.row(0), step) && !hides(values.row(1), step)) break;
    grid = grid.refined(1.5);
  }
  return grid;
}

}  // namespace sgdcast
