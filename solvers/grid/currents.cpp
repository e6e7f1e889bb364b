#include "grid/currents.hpp"

namespace sgdcast {
namespace {

std::vector<Vector> nodes_of(const Grid& grid, size_t axis, double offset) {
  std::vector<Vector> nodes(grid.dimension());
  std::ranges::transform(grid.axes, nodes.begin(), &Axis::nodes);
  for (double& x : nodes[axis]) x += offset * grid.axes[axis].width(x);
  return nodes;
}

// The slope of the interpolated density along an axis, times the volumes of the cells.
Vector slope_of(const Grid& grid, View masses, size_t axis) {
  constexpr double offset = 1e-3;  // In cells.
  const std::array places{nodes_of(grid, axis, offset), nodes_of(grid, axis, -offset)};
  Vector slope = densities_at(grid, masses, places[0]);
  add_scaled(slope, -1, densities_at(grid, masses, places[1]));
  const Vector volumes = grid.volumes();
  for (size_t node = 0; node < slope.size(); ++node) {
    const size_t k = grid.index(node, axis);
    slope[node] *= volumes[node] / (places[0][axis][k] - places[1][axis][k]);
  }
  return slope;
}

double peak_of(View masses, View volumes) {
  double peak = 0;
  for (size_t node = 0; node < masses.size(); ++node) peak = std::max(peak, std::abs(masses[node]) / volumes[node]);
  return peak;
}

}  // namespace

void Currents::set_circulation(const Grid& grid, View masses, const Matrix& flows) {
  const size_t d = grid.dimension();
  Matrix x(d, grid.size());
  x.values = grid.points();
  circulation = turning = Matrix(d, d);
  for (size_t k = 0; k < d * d; ++k) {
    const auto [i, j] = std::pair(k / d, k % d);
    const double centre = dot(x.row(i), masses);
    for (size_t node = 0; i != j && node < x.columns; ++node) {
      const double area = (x(i, node) - centre) * flows(j, node) / 2;
      circulation(i, j) += area;
      circulation(j, i) -= area;
      turning(j, i) = turning(i, j) += std::abs(area);
    }
  }
}

Currents currents_of(const DriftDiffusion& model, const Grid& grid, View masses, bool is_balanced, bool has_walls) {
  const size_t d = grid.dimension();
  Currents currents{.current = Matrix(d, grid.size()), .circulation = Matrix(d > 1 ? d : 0, d)};
  currents.turning = currents.circulation;
  if (is_balanced || (d == 1 && !grid.axes[0].is_periodic())) return currents;
  Matrix carried(d, grid.size());
  Matrix diffused(d * d, grid.size());
  model.coefficients(0, grid.points(), carried.values, diffused.values);
  for (Matrix* each : {&carried, &diffused}) {
    for (size_t k = 0; k < each->values.size(); ++k) each->values[k] *= masses[k % masses.size()];
  }
  const Vector volumes = grid.volumes();
  for (size_t i = 0; i < d; ++i) {
    const Span own = currents.current.row(i);
    for (size_t j = 0; j < d; ++j) add_scaled(own, -1, slope_of(grid, diffused.row(i * d + j), j));
    currents.peak = std::max({currents.peak, peak_of(own, volumes), peak_of(carried.row(i), volumes)});
    add_scaled(own, 1, carried.row(i));
  }
  if (d == 1) {  // On a ring it is constant, and the median passes over the corners of the density.
    Vector& all = currents.current.values;
    std::ranges::nth_element(all, all.begin() + all.size() / 2);
    all.assign(all.size(), double{all[all.size() / 2]});
    return currents;
  }
  // With no mass on a wall, the diffusion's part integrates to zero.
  currents.set_circulation(grid, masses, carried);
  if (!has_walls) return currents;
  const Matrix turning = currents.turning;
  currents.set_circulation(grid, masses, currents.current);
  add_scaled(currents.turning.values, 1, turning.values);
  return currents;
}

double currents_change(const Grid& coarse, const Currents& few, const Grid& fine, const Currents& many) {
  double worst = 0;
  for (size_t k = 0; k < many.circulation.values.size(); ++k) {
    const double size = std::max(few.turning.values[k], many.turning.values[k]);
    if (size > 0) worst = std::max(worst, std::abs(many.circulation.values[k] - few.circulation.values[k]) / size);
  }
  const double peak = std::max(few.peak, many.peak);
  for (size_t i = 0; peak > 0 && i < many.current.rows; ++i) {
    Vector gap = resample(fine, many.current.row(i), coarse);
    add_scaled(gap, -1, few.current.row(i));
    worst = std::max(worst, peak_of(gap, coarse.volumes()) / peak);
  }
  return worst;
}

}  // namespace sgdcast
