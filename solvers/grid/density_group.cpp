#include <fmt/format.h>

#include "grid/refine_density.hpp"
#include "grid/start.hpp"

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

Grid stored_grid(const DensityAnswer& answer, const DensityProblem& problem, const GridOptions& options) {
  const Frames& frames = answer.frames;
  Grid grid = frames.grid();
  if (!options.cells.empty() || answer.error > options.tolerance) return grid;
  Vector worst(grid.dimension());
  for (size_t frame = starts_singular(problem) ? 1 : 0; frame < frames.count(); ++frame) {
    const Vector masses = frames.masses(frame);
    for (size_t axis = 0; axis < worst.size(); ++axis)
      worst[axis] = std::max(worst[axis], interpolation_error(grid, masses, axis));
  }
  for (size_t axis = 0; axis < worst.size(); ++axis) {
    const double factor = std::min(4.0, std::pow(2 * worst.size() * worst[axis] / options.tolerance, 0.25));
    if (factor > 1.05 && grid.size() * factor < max_grid_cells)
      grid.axes[axis].cells = ceil_size(grid.axes[axis].cells * factor);
  }
  return grid;
}

Variable density_variable(const DensityAnswer& answer, const Grid& grid, const DensityProblem& problem,
                          const GridOptions& options) {
  const Frames& frames = answer.frames;
  Variable density{"density", "probability density"};
  const size_t numbers = grid.size() * frames.count();
  const auto storage = numbers > largest_held_density ? make_storage(options, numbers) : nullptr;
  const Vector volumes = grid.volumes();
  for (size_t frame = 0; frame < frames.count(); ++frame) {
    Vector values = frame == 0 && starts_singular(problem) ? gaussian_masses(grid, problem.start, problem.covariance, 2)
                    : grid.size() == frames.grid().size()  ? frames.masses(frame)
                                                           : resample(frames.grid(), frames.masses(frame), grid);
    for (size_t k = 0; k < values.size(); ++k) values[k] /= volumes[k];
    storage ? storage->append(values) : append(density.values, values);
  }
  density.stored = storage;
  return density;
}

}  // namespace

void set_mean_and_covariance(Group& group, size_t dimension, bool timed, Vector mean, Vector covariance) {
  group.set_index("component", "component", dimension);
  group.set_index("component2", "component", dimension);
  std::vector<std::string> dimensions(timed ? 1 : 0, "t");
  dimensions.emplace_back("component");
  group.set({"mean", "mean", dimensions, std::move(mean)});
  dimensions.emplace_back("component2");
  group.set({"covariance", "covariance", dimensions, std::move(covariance)});
}

void set_moments(Group& group, Vector moments, std::optional<double> tail_exponent) {
  for (size_t k = 0; k < moments.size(); ++k)
    moments[k] = tail_exponent && k + 1 >= *tail_exponent ? inf : or_inf(moments[k]);
  const double variance = moments[1] == inf ? inf : moments[1] - square(moments[0]);
  const bool cancels = std::isfinite(variance) && variance < 1e-6 * moments[1] && group.find("covariance") != nullptr;
  if (!cancels) set_mean_and_covariance(group, 1, false, {moments[0]}, {variance});
  group.set_index("power", "power", moments.size());
  group.set({"moment", "moment about zero", {"power"}, std::move(moments)});
  if (tail_exponent) group.set_scalar("tail_exponent", "order below which moments exist", *tail_exponent);
}

std::optional<Warning> heavy_tail_warning(const Group& group) {
  const Variable* exponent = group.find("tail_exponent");
  if (exponent == nullptr || exponent->values[0] > highest_moment) return std::nullopt;
  return Warning{"heavy_tail", fmt::format("By {}, moments of order {:.4g} and above are infinite, so averages over "
                                           "runs converge slowly; a lower rate lightens the tail.",
                                           group.name, exponent->values[0])};
}

Warning under_resolved_warning(const std::string& method, double error, const GridOptions& options) {
  return {
      "under_resolved",
      fmt::format("The error of {} is about {:.2g}, above the tolerance {:.2g}; {}.", method, error, options.tolerance,
                  options.cells.empty() ? "this is the finest grid within the work limit, so tighten grid.bounds, "
                                          "loosen grid.tolerance or set grid.cells"
                                        : "raise grid.cells, or remove it to have the grid refined")};
}

Group density_group(const DensityAnswer& answer, const DensityProblem& problem, const GridOptions& options) {
  const Frames& frames = answer.frames;
  const Grid grid = stored_grid(answer, problem, options);
  const size_t d = grid.dimension();
  const bool timed = !problem.times.empty();
  Group group;
  if (timed) group.set_coordinate("t", "time", problem.times);
  const std::vector<std::string> over_time(timed ? 1 : 0, "t");
  Variable density = density_variable(answer, grid, problem, options);
  density.dimensions = over_time;
  for (size_t i = 0; i < d; ++i) {
    density.dimensions.push_back(problem.names.empty() ? fmt::format("w{}", i + 1) : problem.names[i]);
    group.set_coordinate(density.dimensions.back(), density.dimensions.back(), grid.axes[i].nodes());
  }
  group.set(std::move(density));

  Vector mass;
  Vector mean;
  Vector covariance;
  for (size_t frame = 0; frame < frames.count(); ++frame) {
    const FrameMoments& moments = frames.moments(frame);
    const bool is_start = frame == 0 && starts_singular(problem);
    mass.push_back(std::max(0.0, moments.mass));
    append(mean, is_start ? problem.start : moments.mean);
    append(covariance, is_start ? square_matrix(problem.covariance, d).values : moments.covariance);
  }
  group.set({"mass", "total probability", over_time, mass});
  set_mean_and_covariance(group, d, timed, mean, covariance);
  if (!timed && d == 1) set_moments(group, frames.moments(0).raw, answer.tail_exponent);
  if (!problem.regions.empty()) {
    group.set_index("region", "region", problem.regions.size());
    Variable regions{"region_mass", "probability of the region", over_time, answer.region_mass};
    regions.dimensions.emplace_back("region");
    group.set(std::move(regions));
  }
  group.set_scalar("error_estimate", "estimated L1 error of the grid and the time steps", answer.error);
  return group;
}

}  // namespace sgdcast
