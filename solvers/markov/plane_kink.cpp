#include "markov/plane_kink.hpp"

#include <map>

namespace sgdcast {
namespace {

constexpr size_t width = 6;     // That of the target's shares.
constexpr double close = 0.02;  // A share that is so far from whole is next to the edge.

/// Fibonacci's lattice in a square.
struct Lattice {
  size_t count;
  size_t turn;
};
constexpr Lattice fine{34, 21};
constexpr Lattice coarse{8, 5};

// (axis, point), as positions. The lattice is shifted from cell to cell, or an edge along an axis would be off by the
// same amount all the way. A cell keeps its points when the axes are widened.
Matrix positions_in(const Grid& grid, size_t node, Lattice lattice) {
  constexpr std::array<std::array<double, 2>, 2> rates{{{0.41421356, 0.61803399}, {0.73205081, 0.30277564}}};
  const auto number = [&](size_t i) { return grid.axes[i].number(grid.index(node, i)); };
  Matrix positions(2, lattice.count);
  for (size_t i = 0; i < 2; ++i) {
    for (size_t k = 0; k < lattice.count; ++k) {
      const double turns = rates[i][0] * number(0) + rates[i][1] * number(1);
      const double phase = (turns + k * (i == 0 ? 1 : lattice.turn)) / lattice.count;
      positions(i, k) = grid.index(node, i) - 0.5 + phase - std::floor(phase);
    }
  }
  return positions;
}

/// A point of a cell near the edge, outside the target.
struct Point {
  size_t node;
  double weight;
  Vector state;
  std::array<Stencil, max_grid_dimension> stencils;
};

std::vector<Point> points_near_edge(const Grid& grid, const Condition& target, View outside) {
  std::vector<Point> points;
  for (size_t node = 0; node < grid.size(); ++node) {
    const double part = std::min(std::abs(outside[node]), std::abs(1 - outside[node]));
    if (part == 0) continue;
    const Matrix positions = positions_in(grid, node, part > close ? fine : coarse);
    Matrix states = positions;
    for (size_t i = 0; i < 2; ++i) {
      for (double& x : states.row(i)) x = grid.axes[i].at(x);
    }
    Vector inside(states.columns);
    target(states.values, inside);
    for (size_t k = 0; k < inside.size(); ++k) {
      const auto along = [&](size_t i) { return stencil(grid.axes[i], positions(i, k), width, Edges::clamp); };
      if (inside[k] == 0)
        points.push_back({node, 1.0 / inside.size(), {states(0, k), states(1, k)}, {along(0), along(1)}});
    }
  }
  return points;
}

}  // namespace

Matrix kink_shares(const Grid& grid, const Condition& target, View outside, size_t targets,
                   const NextArrivals& arrivals) {
  std::vector<Point> points = points_near_edge(grid, target, outside);
  std::vector<size_t> nodes;
  std::map<size_t, size_t> places;  // Among them.
  for (const Point& point : points) {
    for_each_weight(grid, point.stencils, 1, [&](size_t node, double /*share*/) {
      if (places.try_emplace(node, nodes.size()).second) nodes.push_back(node);
    });
  }
  const std::vector<NodeArrivals> known = arrivals.from_nodes(nodes);
  std::erase_if(points, [&](const Point& point) { return !known[places.at(point.node)].is_shared; });
  Matrix states(points.size(), 2);
  for (size_t k = 0; k < points.size(); ++k) std::ranges::copy(points[k].state, states.row(k).begin());
  std::vector<Vector> missed = arrivals.from_states(states);
  Matrix shares(targets, outside.size());
  for (size_t k = 0; k < points.size(); ++k) {
    for_each_weight(grid, points[k].stencils, 1,
                    [&](size_t node, double share) { add_scaled(missed[k], -share, known[places.at(node)].chances); });
    for_each_weight(grid, points[k].stencils, points[k].weight, [&](size_t node, double share) {
      for (size_t label = 0; label < targets; ++label) shares(label, node) += share * missed[k][label];
    });
  }
  return shares;
}

}  // namespace sgdcast
