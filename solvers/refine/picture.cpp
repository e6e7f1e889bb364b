#include "refine/picture.hpp"

#include <utility>

#include "grid/start.hpp"

namespace sgdcast {
namespace {

constexpr double slight_trough = 1e-12;  // Of the mass.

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

// What the trapezoid rule is off by for each unit of mass at a node, because the cells are uneven.
Vector trapezoid_errors(const Axis& axis) {
  Vector errors(axis.cells);
  const Vector x = axis.nodes();
  for (size_t k = 1; k + 1 < x.size(); ++k) errors[k] = (x[k + 1] - x[k - 1]) / (2 * axis.width(x[k])) - 1;
  return errors;
}

Grid stored_grid(const Frames& frames, const Drawing& drawing, const DensityProblem& problem) {
  constexpr double most_growth = 4;
  constexpr double least_growth = 1.05;
  Grid grid = frames.grid();
  Vector worst(grid.dimension());
  Vector worst_sum(grid.dimension());
  std::vector<Vector> uneven(grid.dimension());
  for (size_t axis = 0; axis < uneven.size(); ++axis) {
    if (!grid.axes[axis].map.is_even()) uneven[axis] = trapezoid_errors(grid.axes[axis]);
  }
  for (size_t frame = starts_singular(problem) ? 1 : 0; frame < frames.count(); ++frame) {
    const Vector masses = frames.masses(frame);
    for (size_t axis = 0; axis < worst.size(); ++axis) {
      worst[axis] = std::max(worst[axis], interpolation_error(grid, masses, axis));
      if (!uneven[axis].empty())
        worst_sum[axis] = std::max(worst_sum[axis], std::abs(dot(uneven[axis], marginal(grid, masses, axis))));
    }
  }
  for (size_t axis = 0; axis < worst.size(); ++axis) {
    const double shares = 2.0 * worst.size();
    const double needed = std::sqrt(std::max(std::sqrt(shares * worst[axis] / drawing.tolerance),
                                             shares * worst_sum[axis] / drawing.mass_tolerance));
    const double factor = std::min(most_growth, needed);
    if (factor > least_growth && grid.size() * factor < max_grid_cells)
      grid.axes[axis].cells = ceil_size(grid.axes[axis].cells * factor);
  }
  return grid;
}

// Makes the sums along a line increase, by pooling neighbours that do not. A line whose total is negative keeps that.
void level_line(Span masses, size_t count, size_t stride) {
  struct Pool {
    double mean;
    size_t count;
  };
  std::vector<Pool> pools;
  double total = 0;
  for (size_t k = 0; k < count; ++k) {
    Pool pool{total += masses[k * stride], 1};
    for (; !pools.empty() && pools.back().mean > pool.mean; pools.pop_back()) {
      pool.count += pools.back().count;
      pool.mean += (pools.back().mean - pool.mean) * pools.back().count / pool.count;
    }
    pools.push_back(pool);
  }
  if (total < 0) return;
  double below = 0;
  size_t k = 0;
  for (const Pool& pool : pools) {
    const double level = std::clamp(pool.mean, 0.0, total);
    for (size_t j = 0; j < pool.count; ++j) masses[k++ * stride] = level - std::exchange(below, level);
  }
}

void fill_troughs(const Grid& grid, Span masses) {
  const double total = sum(masses);
  for (size_t axis = grid.dimension(); axis-- > 0;) {
    const size_t stride = grid.stride(axis);
    const size_t cells = grid.axes[axis].cells;
    for (size_t line = 0; line < masses.size() / cells; ++line) {
      const Span own = masses.subspan(line / stride * stride * cells + line % stride);
      bool has_trough = false;
      for (size_t k = 0; k < cells; ++k) has_trough = has_trough || own[k * stride] < -slight_trough * total;
      if (has_trough) level_line(own, cells, stride);
    }
  }
  for (double& mass : masses) mass = std::max(mass, 0.0);
  if (total > 0) scale(masses, total / sum(masses));
}

// The nodes of a window's finest spacing, wherever it has been.
Vector travelled_nodes(const Axis& axis, const Matrix& offsets, size_t i) {
  const double origin = axis.at(std::floor(axis.cells / 2.0));
  const double step = axis.width(origin);
  std::vector<std::array<double, 2>> spans;
  spans.reserve(offsets.rows);
  for (size_t frame = 0; frame < offsets.rows; ++frame) {
    spans.push_back({std::floor((axis.edge(0) + offsets(frame, i) - origin) / step) - 3,
                     std::ceil((axis.edge(1) + offsets(frame, i) - origin) / step) + 3});
  }
  std::ranges::sort(spans);
  Vector nodes;
  double next = -inf;
  for (const auto& [first, last] : spans) {
    for (next = std::max(next, first); next <= last && nodes.size() <= max_grid_cells; ++next)
      nodes.push_back(origin + next * step);
  }
  return nodes;
}

}  // namespace

Picture picture_of(const Frames& frames, const Drawing& drawing, const DensityProblem& problem,
                   const GridOptions& options) {
  const Grid grid = stored_grid(frames, drawing, problem);
  const bool travels = !drawing.offsets.empty();
  Picture picture;
  double size = 1;
  for (size_t i = 0; i < grid.dimension(); ++i) {
    picture.axes.push_back(travels ? travelled_nodes(grid.axes[i], drawing.offsets, i) : grid.axes[i].nodes());
    size *= picture.axes.back().size();
  }
  if (travels && size > max_grid_cells)
    throw SolverError("the density travels too far beside its width to be stored at so many times; ask for fewer");
  const auto numbers = static_cast<size_t>(size * frames.count());
  if (numbers > largest_held_density) picture.stored = make_storage(options, numbers);
  const Vector volumes = grid.volumes();
  for (size_t frame = 0; frame < frames.count(); ++frame) {
    Vector values = frame == 0 && starts_singular(problem) ? gaussian_masses(grid, problem.start, problem.covariance, 2)
                    : grid.size() == frames.grid().size()  ? frames.masses(frame)
                                                           : resample(frames.grid(), frames.masses(frame), grid);
    if (drawing.fills_troughs) fill_troughs(grid, values);
    if (travels) {
      std::vector<Vector> places = picture.axes;
      for (size_t i = 0; i < places.size(); ++i) {
        for (double& x : places[i]) x -= drawing.offsets(frame, i);
      }
      values = densities_at(grid, values, places);
    } else {
      for (size_t k = 0; k < values.size(); ++k) values[k] /= volumes[k];
    }
    picture.stored ? picture.stored->append(values) : append(picture.values, values);
  }
  return picture;
}

Picture phase_picture(const Frames& phase, const Vector& weights, const GridOptions& options) {
  Picture picture{{weights, phase.grid().axes[1].nodes()}};
  const size_t numbers = weights.size() * picture.axes[1].size() * phase.count();
  if (numbers > largest_held_density) picture.stored = make_storage(options, numbers);
  for (size_t frame = 0; frame < phase.count(); ++frame) {
    const Vector values = densities_at(phase.grid(), phase.masses(frame), picture.axes);
    picture.stored ? picture.stored->append(values) : append(picture.values, values);
  }
  return picture;
}

}  // namespace sgdcast
