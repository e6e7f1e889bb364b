#include "grid/start.hpp"
#include "refine/density.hpp"

namespace sgdcast {
namespace {

constexpr size_t largest_held_density = 1U << 22U;

// Cubic interpolation is off by about 1/64 of the fourth difference, on average.
double interpolation_error(const Grid& grid, View masses, size_t axis) {
  const size_t step = grid.stride(axis);
  const size_t line = step * grid.axes[axis].cells;
  double total = 0;
  for (size_t first = 0; first < masses.size(); first += line) {
    for (size_t k = first + 2 * step; k + 2 * step < first + line; ++k) {
      total += std::abs(masses[k - 2 * step] + masses[k + 2 * step] - 4 * (masses[k - step] + masses[k + step]) +
                        6 * masses[k]);
    }
  }
  return total / 64;
}

Grid stored_grid(const Frames& frames, double tolerance, const DensityProblem& problem) {
  constexpr double most_growth = 4;
  constexpr double least_growth = 1.05;
  Grid grid = frames.grid();
  Vector worst(grid.dimension());
  for (size_t frame = starts_singular(problem) ? 1 : 0; frame < frames.count(); ++frame) {
    const Vector masses = frames.masses(frame);
    for (size_t axis = 0; axis < worst.size(); ++axis)
      worst[axis] = std::max(worst[axis], interpolation_error(grid, masses, axis));
  }
  for (size_t axis = 0; axis < worst.size(); ++axis) {
    const double factor = std::min(most_growth, std::sqrt(std::sqrt(2 * worst.size() * worst[axis] / tolerance)));
    if (factor > least_growth && grid.size() * factor < max_grid_cells)
      grid.axes[axis].cells = ceil_size(grid.axes[axis].cells * factor);
  }
  return grid;
}

}  // namespace

Picture picture_of(const Frames& frames, double tolerance, const DensityProblem& problem, const GridOptions& options) {
  const Grid grid = stored_grid(frames, tolerance, problem);
  Picture picture;
  for (const Axis& axis : grid.axes) picture.axes.push_back(axis.nodes());
  const size_t numbers = grid.size() * frames.count();
  if (numbers > largest_held_density) picture.stored = make_storage(options, numbers);
  const Vector volumes = grid.volumes();
  for (size_t frame = 0; frame < frames.count(); ++frame) {
    Vector values = frame == 0 && starts_singular(problem) ? gaussian_masses(grid, problem.start, problem.covariance, 2)
                    : grid.size() == frames.grid().size()  ? frames.masses(frame)
                                                           : resample(frames.grid(), frames.masses(frame), grid);
    for (size_t k = 0; k < values.size(); ++k) values[k] /= volumes[k];
    picture.stored ? picture.stored->append(values) : append(picture.values, values);
  }
  return picture;
}

}  // namespace sgdcast
