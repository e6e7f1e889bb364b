#include "markov/plane_kink.hpp"

namespace sgdcast {
namespace {

constexpr int row_width = 6;    // Rows are interpolated by the weights of the target's shares.
constexpr int mass_width = 4;   // The mass that has landed needs fewer.
constexpr int patch_reach = 7;  // In cells. Farther out the true row and the interpolated one agree.
constexpr int edge_reach = 7;   // The same from the edge: shares reach three cells, and landings four more.

// Takes the masses within so many cells of a node, and clears all.
Kink::Patch take_near(const Grid& grid, size_t node, int reach, RowSums& masses) {
  std::array<std::vector<size_t>, 2> near;
  for (size_t i = 0; i < 2; ++i) {
    std::vector<size_t>& own = near.at(i);
    for (int k = -reach; k <= reach; ++k) own.push_back(grid.index_near(node, i, k));
    std::ranges::sort(own);
    own.erase(std::ranges::unique(own).begin(), own.end());
  }
  Kink::Patch patch;
  for (const size_t line : near[0]) {
    for (const size_t place : near[1]) {
      const size_t to = line * grid.axes[1].cells + place;
      if (masses.at(to) == 0) continue;
      if (patch.empty() || to >= patch.back().first + RowSums::block)
        patch.push_back({static_cast<std::uint32_t>(to), {}});
      patch.back().values.at(to - patch.back().first) = static_cast<float>(masses.at(to));
    }
  }
  masses.clear();
  return patch;
}

SGDCAST_WIDE_KERNEL double add_patch(const Kink::Patch& patch, double factor, RowSums& masses) {
  for (const PackedRows::Block& block : patch) block.add_to(masses.open(block.first), factor);
  return 1.0 * RowSums::block * patch.size();
}

// Calls visit(node, weight) for Lagrange's weights about a point. Nodes beyond a wall are mirrored.
template <class Visit>
void interpolate(const Grid& grid, const EdgePoint& point, int width, Visit visit) {
  const int back = width / 2 - 1;
  std::array<Stencil, max_grid_dimension> stencils;
  for (size_t i = 0; i < 2; ++i) {
    Stencil& own = stencils.at(i) =
        stencil({.cells = static_cast<size_t>(width)}, back + point.offsets.at(i), width, Edges::clamp);
    for (int k = 0; k < width; ++k) own.nodes.at(k) = grid.index_near(point.node, i, k - back);
  }
  for_each_weight(grid, stencils, 1, visit);
}

struct Row {
  Kink::Patch masses;
  Departure departure;
};

// The chain's own, for the nodes about the points. Other nodes' are empty.
std::vector<Row> rows_about(const Grid& grid, std::span<const EdgePoint> points, const NextUpdate& next) {
  std::vector<bool> is_used(grid.size());
  for (const EdgePoint& point : points)
    interpolate(grid, point, row_width, [&](size_t node, double /*weight*/) { is_used[node] = true; });
  std::vector<size_t> nodes;
  for (size_t node = 0; node < grid.size(); ++node) {
    if (is_used[node]) nodes.push_back(node);
  }
  std::vector<Row> rows(grid.size());
  next.from_nodes(nodes, [&](size_t k, RowSums& masses, Departure departure) {
    constexpr int reach = patch_reach + (row_width + mass_width) / 2 - 1;
    rows[nodes[k]] = {take_near(grid, nodes[k], reach, masses), std::move(departure)};
  });
  return rows;
}

using Terms = std::vector<std::pair<size_t, double>>;  // Indices and their weights.

}  // namespace

Kink::Kink(const Grid& grid, const Condition& target, View outside, size_t targets, const NextUpdate& next,
           Effort& effort)
    : patches_(grid.size()), arrivals_(grid.size(), targets), sizes_(grid.size()) {
  std::vector<EdgePoint> points = points_near_edge(grid, target, outside, edge_reach);
  const std::vector<Row> rows = rows_about(grid, points, next);
  std::erase_if(points, [&](const EdgePoint& point) {
    bool is_shared = true;
    interpolate(grid, point, 2,
                [&](size_t node, double /*weight*/) { is_shared = is_shared && rows[node].departure.is_shared; });
    return !is_shared;
  });
  std::vector<Row> true_rows(points.size());
  next.from_points(points, [&](size_t k, RowSums& masses, Departure departure) {
    true_rows[k] = {take_near(grid, points[k].node, patch_reach + mass_width / 2, masses), std::move(departure)};
  });
  std::vector<Terms> points_of(grid.size());
  std::vector<Terms> nodes_of(points.size());
  for (size_t k = 0; k < points.size(); ++k) {
    interpolate(grid, points[k], mass_width,
                [&](size_t node, double weight) { points_of[node].emplace_back(k, weight * points[k].weight); });
    interpolate(grid, points[k], row_width,
                [&](size_t node, double weight) { nodes_of[k].emplace_back(node, weight); });
  }
  RowSums masses(grid.size());
  RowSums sources(grid.size());
  for (size_t node = 0; node < grid.size(); ++node) {
    if (points_of[node].empty()) continue;
    const auto add_row = [&](const Row& row, double weight) {
      effort.spend(add_patch(row.masses, weight, masses));
      add_scaled(arrivals_.row(node), weight, row.departure.arrivals);
    };
    for (const auto& [k, weight] : points_of[node]) {
      add_row(true_rows[k], weight);
      for (const auto& [source, share] : nodes_of[k]) sources.add(source, weight * share);
    }
    sources.drain([&](size_t source, double weight) { add_row(rows[source], -weight); });
    finish(grid, node, masses);
  }
}

// What lies out of reach stays at the node.
void Kink::finish(const Grid& grid, size_t node, RowSums& masses) {
  add_patch(take_near(grid, node, patch_reach, masses), 1, masses);
  double total = sum(arrivals_.row(node));
  masses.visit_blocks([&](size_t /*first*/, View part) { total += sum(part); });
  masses.add(node, -total);
  sizes_[node] = max_abs(arrivals_.row(node));
  masses.visit_blocks([&](size_t /*first*/, View part) { sizes_[node] = std::max(sizes_[node], max_abs(part)); });
  patches_[node] = take_near(grid, node, patch_reach, masses);
}

double Kink::add(size_t node, double mass, RowSums& masses, Span arrivals) const {
  for (size_t k = 0; k < arrivals.size(); ++k) arrivals[k] += mass * arrivals_(node, k);
  return add_patch(patches_[node], mass, masses);
}

}  // namespace sgdcast
