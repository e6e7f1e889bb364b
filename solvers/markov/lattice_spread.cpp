#include "markov/lattice_spread.hpp"

#include "linear/matrix.hpp"
#include "markov/plane_spread.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = PlaneSpread::width;
constexpr double most_step = 6.4;  // In cells, for the count of points.

/// What each place gives to a run of the nodes of one axis.
struct AxisShares {
  size_t first;
  Matrix shares;  ///< (place, node)
};

AxisShares axis_shares(const Grid& grid, size_t i, View places, double points_in_cell, const Confine& confine,
                       Effort& effort) {
  const Axis& axis = grid.axes[i];
  const double step = places.size() > 1 ? places[1] - places[0] : 0;
  const std::array edges{axis.edge(0), axis.edge(1)};
  double cell = inf;
  for (const double x : places) cell = std::min(cell, axis.width(std::clamp(x, edges[0], edges[1])));
  const size_t parts = ceil_size(std::max(1.0, points_in_cell * std::min(step / cell, most_step)));
  const size_t intervals = places.size() + width - 1;
  Vector points(intervals * parts);
  std::vector<char> stays(points.size());
  for (size_t q = 0; q < points.size(); ++q) {
    points[q] = places[0] + step * (static_cast<double>(q) / parts - width / 2.0);
    stays[q] = confine(i, points[q]) ? 1 : 0;
  }
  axis.to_positions(points);
  effort.spend(points.size() * (100 + 2 * square(width)));
  const auto [low, high] = std::ranges::minmax(points);
  const auto node_at = [&](double position) {
    return static_cast<size_t>(std::clamp(position, 0.0, axis.cells - 1.0));
  };
  const size_t first = axis.is_periodic() ? 0 : node_at(low - width / 2.0);
  Matrix shares(places.size(), axis.is_periodic() ? axis.cells : node_at(high + width / 2.0) + 1 - first);
  const Axis window{.cells = width};
  for (size_t part = 0; part < parts; ++part) {
    const Stencil from = stencil(window, width / 2.0 - 1 + static_cast<double>(part) / parts, width, Edges::clamp);
    for (size_t interval = 0; interval < intervals; ++interval) {
      if (stays[interval * parts + part] == 0) continue;
      const Stencil to = stencil(axis, points[interval * parts + part], width, Edges::clamp);
      for (size_t k = 0; k < width; ++k) {
        const size_t place = interval + k + 1 - width;  // It wraps round below the first.
        for (size_t n = 0; place < places.size() && n < to.count; ++n)
          shares(place, to.nodes[n] - first) += from.weights[k] / parts * to.weights[n];
      }
    }
  }
  return {first, std::move(shares)};
}

}  // namespace

double spread_lattice(const Grid& grid, const std::vector<Vector>& places, View weights, double points_in_cell,
                      const Confine& confine, RowSums& sums, Effort& effort) {
  const auto [first_line, across] = axis_shares(grid, 0, places[0], points_in_cell, confine, effort);
  const auto [first, along] = axis_shares(grid, 1, places[1], points_in_cell, confine, effort);
  effort.spend(across.rows * along.columns * (along.rows + across.columns) / 2.0);
  Matrix lines(across.rows, along.columns);
  multiply_add(across.rows, along.rows, along.columns, {weights.data(), along.rows, 1}, along.values.data(),
               along.columns, lines.values.data(), along.columns);
  const Matrix masses = multiply(transpose(across), lines);
  for (size_t k = 0; k < masses.rows; ++k) sums.add((first_line + k) * grid.stride(0) + first, masses.row(k));
  return grid.absorbs() ? std::max(0.0, sum(weights) - sum(masses.values)) : 0;
}

}  // namespace sgdcast
