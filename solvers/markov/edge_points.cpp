#include "markov/edge_points.hpp"

#include <map>

#include "core/schedule.hpp"
#include "grid/targets.hpp"

namespace sgdcast {
namespace {

constexpr size_t samples = 32;  // Along a line through a panel, to find where it meets the target.
constexpr int halvings = 9;
constexpr int close = 1;  // In cells. Panels so near the edge have twice the lines.

// Gauss's two nodes in each of so many equal parts. Their weights are equal.
Vector gauss_pairs(Piece piece, size_t parts) {
  Vector nodes;
  for (size_t k = 0; k < parts; ++k) {
    for (const double side : {-1, 1})
      nodes.push_back(std::lerp(piece.from, piece.to, (k + (1 + side / std::numbers::sqrt3) / 2) / parts));
  }
  return nodes;
}

// Whether some nodes about this one lie wholly in the target.
bool is_near_thick_part(const Grid& grid, View outside, size_t node) {
  constexpr double slight = 0.02;
  constexpr int reach = 3;
  constexpr int side = 2 * reach + 1;
  for (int k = 0; k < side * side; ++k) {
    if (outside[grid.neighbour(node, {k / side - reach, k % side - reach})] < slight) return true;
  }
  return false;
}

// Each is crossed by a few lines, which meet the target's edge as squarely as they can.
class Panels {
 public:
  Panels(const Grid& grid, const Condition& target, View outside) : grid_(grid), target_(target), outside_(outside) {}

  bool exists(size_t node) const {
    return grid_.index(node, 0) + 1 < grid_.axes[0].cells && grid_.index(node, 1) + 1 < grid_.axes[1].cells;
  }

  bool is_cut(size_t node) const {
    const auto [least, most] = std::ranges::minmax(shares(node));
    return least < 0.5 && most >= 0.5 && is_near_thick_part(grid_, outside_, node);
  }

  // A line takes every other one of Gauss's nodes, and the next line the rest. A panel keeps its points when the axes
  // are widened.
  void add_points(size_t node, size_t pairs, std::vector<EdgePoint>& points) {
    auto turn = static_cast<size_t>(std::abs(grid_.number(node, 0) + grid_.number(node, 1)));
    for (const double offset : gauss_pairs({0, 1}, pairs)) {
      ++turn;
      for (const Piece piece : stretches(node, offset)) {
        const Vector along = gauss_pairs(piece, pairs);
        for (size_t k = turn % 2; k < along.size(); k += 2) {
          const std::array<double, 2> offsets = on_line(node, offset, along[k]);
          points.push_back({node, offsets, (piece.to - piece.from) / (2 * square(pairs)), state(node, offsets)});
        }
      }
    }
  }

 private:
  std::array<double, 4> shares(size_t node) const {
    const size_t stride = grid_.stride(0);
    return {outside_[node], outside_[node + 1], outside_[node + stride], outside_[node + stride + 1]};
  }

  size_t axis_of_lines(size_t node) const {
    const auto [a, b, c, d] = shares(node);
    return std::abs(c - a) + std::abs(d - b) > std::abs(b - a) + std::abs(d - c) ? 0 : 1;
  }

  std::array<double, 2> on_line(size_t node, double offset, double along) const {
    return axis_of_lines(node) == 0 ? std::array{along, offset} : std::array{offset, along};
  }

  Vector state(size_t node, std::array<double, 2> offsets) const {
    return {grid_.axes[0].at(grid_.index(node, 0) + offsets[0]), grid_.axes[1].at(grid_.index(node, 1) + offsets[1])};
  }

  // The parts of a line that lie outside the target.
  std::vector<Piece> stretches(size_t node, double offset) {
    if (std::ranges::count(shares(node), 0.0) == 4) return {};
    if (std::ranges::count(shares(node), 1.0) == 4) return {{0, 1}};
    const size_t axis = axis_of_lines(node);
    Vector& along = places_.at(axis)[grid_.index(node, axis)];
    for (size_t k = along.size(); k <= samples; ++k)
      along.push_back(grid_.axes[axis].at(grid_.index(node, axis) + 1.0 * k / samples));
    const Crossings found = crossings(target_, state(node, {offset, offset}), axis, along, halvings);
    std::vector<Piece> pieces;
    if (!found.begins_inside) pieces.push_back({0, 1});
    for (const auto& [sample, share, enters] : found.all) {
      const double edge = (sample + share.middle()) / samples;
      enters ? void(pieces.back().to = edge) : pieces.push_back({edge, 1});
    }
    return pieces;
  }

  const Grid& grid_;
  const Condition& target_;
  View outside_;
  std::array<std::map<size_t, Vector>, 2> places_;  // Of the samples, for each axis and cell.
};

}  // namespace

bool has_thin_part(const Grid& grid, View outside) {
  double thin = 0;
  double edge = 0;
  for (size_t node = 0; node < grid.size(); ++node) {
    const double part = std::min(std::abs(outside[node]), std::abs(1 - outside[node]));
    edge += part;
    if (part > 0 && !is_near_thick_part(grid, outside, node)) thin += part;
  }
  return thin > 0.02 * edge;
}

std::vector<EdgePoint> points_near_edge(const Grid& grid, const Condition& target, View outside, int reach) {
  Panels panels(grid, target, outside);
  std::vector<int> distances(grid.size(), reach + 1);
  for (size_t node = 0; node < grid.size(); ++node) {
    if (!panels.exists(node) || !panels.is_cut(node)) continue;
    for (int a = -reach; a <= reach; ++a) {
      for (int b = -reach; b <= reach; ++b) {
        int& distance = distances[grid.neighbour(node, {a, b})];
        distance = std::min(distance, static_cast<int>(std::hypot(a, b)));
      }
    }
  }
  std::vector<EdgePoint> points;
  for (size_t node = 0; node < grid.size(); ++node) {
    if (panels.exists(node) && distances[node] <= reach)
      panels.add_points(node, distances[node] <= close ? 2 : 1, points);
  }
  return points;
}

}  // namespace sgdcast
