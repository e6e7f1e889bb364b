#include "markov/spread.hpp"

namespace sgdcast {
namespace {

// The weights of the nodes First to First + 3 among Width nodes, at `offset` from node 0; zero past the last.
template <int Width, int First>
SGDCAST_INLINE Quad lagrange_quad(double offset) {
  constexpr Quad own{First, First + 1, First + 2, First + 3};
  Quad product{1, 1, 1, 1};
  Quad divisor = product;
#pragma GCC unroll 6
  for (int j = 0; j + 1 < Width; ++j) {
    const Quad other = own > j ? Quad{} + j : Quad{} + (j + 1);
    product *= offset - other;
    divisor *= own - other;
  }
  return product * (own < Width ? 1 / divisor : Quad{});
}

void spread_near_edge(const Grid& grid, size_t width, View positions, double weight, RowSums& sums, RowSums* links) {
  std::array<Stencil, max_grid_dimension> stencils;
  for (size_t axis = 0; axis < positions.size(); ++axis)
    stencils[axis] = stencil(grid.axes[axis], positions[axis], width, Edges::clamp);
  for_each_weight(grid, stencils, weight, [&](size_t node, double share) { sums.add(node, share); });
  if (links == nullptr) return;
  for (size_t axis = 0; axis < positions.size(); ++axis) {  // The middle two nodes are those of the linear stencil.
    Stencil& s = stencils[axis];
    s = {{s.nodes[s.count / 2 - 1], s.nodes[s.count / 2]}, {1, 1}, 2};
  }
  for_each_weight(grid, stencils, 1, [&](size_t node, double share) { links->add(node, share); });
}

// Neighbouring points mostly share their nodes, so their weights are summed in registers until the nodes change.
template <size_t Axes, int Width>
SGDCAST_INLINE double spread(const Grid& grid, const WeightedPoints& points, RowSums& sums, RowSums* links) {
  const auto [positions, weights, skipped] = points;
  constexpr size_t quads = Width > 4 ? 2 : Axes == 1 ? 1 : Axes == 2 ? 4 : 16;
  constexpr int before = Width / 2 - 1;
  std::array<size_t, Axes> cells;
  std::array<double, Axes> ends;
  for (size_t axis = 0; axis < Axes; ++axis) {
    cells[axis] = grid.axes[axis].cells;
    ends[axis] = cells[axis] - Width / 2.0;
  }
  std::array<Quad, quads> held{};
  const auto flush = [&](size_t corner) __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (size_t k = 0; k < quads; ++k) {
      const size_t start = corner + (Axes == 1 ? 4 * k : (k / 4 * cells[Axes / 2] + k % 4) * cells.back());
      add_to(sums.open(start), held[k]);
      held[k] = Quad{};
      const bool is_middle = Axes == 1 || ((k % 4 == 1 || k % 4 == 2) && (Axes == 2 || k / 4 == 1 || k / 4 == 2));
      if (links != nullptr && is_middle) add_to(links->open(start), Quad{0, 1, 1, 0});
    }
  };
  constexpr auto none = std::numeric_limits<size_t>::max();
  size_t current = none;
  std::array<double, Axes> edge_position{-inf};  // A wall piles many points up at one place.
  double edge_weight = 0;
  size_t edge_places = 0;
  for (size_t q = 0; q < weights.size(); ++q) {
    if (skipped[q] != 0) continue;
    std::array<double, Axes> offsets;
    bool is_plain = true;
    for (size_t axis = 0; axis < Axes; ++axis) {
      offsets[axis] = positions[axis * weights.size() + q];
      is_plain = is_plain && offsets[axis] >= before && offsets[axis] < ends[axis];
    }
    if (!is_plain) {
      if (offsets != edge_position) {
        if (edge_places++ > 0) spread_near_edge(grid, Width, edge_position, edge_weight, sums, links);
        edge_position = offsets;
        edge_weight = 0;
      }
      edge_weight += weights[q];
      continue;
    }
    size_t corner = 0;
    for (size_t axis = 0; axis < Axes; ++axis) {
      const int first = static_cast<int>(offsets[axis]) - before;
      offsets[axis] -= first;
      corner = corner * cells[axis] + first;
    }
    if (corner != current && current != none) flush(current);
    current = corner;
    const Quad along = weights[q] * lagrange_quad<Width, 0>(offsets.back());
    if constexpr (Axes == 1) {
      held[0] += along;
      if constexpr (Width > 4) held[1] += weights[q] * lagrange_quad<Width, 4>(offsets[0]);
    } else {
      const Quad across = lagrange_quad<4, 0>(offsets[Axes - 2]);
      const Quad outer = Axes == 3 ? lagrange_quad<4, 0>(offsets[0]) : Quad{1};
#pragma GCC unroll 16
      for (size_t k = 0; k < quads; ++k) held[k] += outer[k / 4] * across[k % 4] * along;
    }
  }
  if (current != none) flush(current);
  if (edge_places > 0) spread_near_edge(grid, Width, edge_position, edge_weight, sums, links);
  return edge_places * (60.0 * Axes + 12 * quads);
}

constexpr size_t reach = 3;

// By the Lagrange weights of the nodes within `Half` of the source.
template <size_t Axes, int Half>
SGDCAST_INLINE double spread_about(const Grid& grid, size_t node, const std::array<double, max_grid_dimension>& own,
                                   View positions, View weights, Span skipped, RowSums& sums) {
  constexpr int width = 2 * Half + 1;
  constexpr size_t lines = Axes == 1 ? 1 : Axes == 2 ? width : width * width;
  std::array<std::array<Quad, 2>, lines> held{};
  for (size_t q = 0; q < weights.size(); ++q) {
    std::array<std::array<Quad, 2>, Axes> shares;
    bool is_near = skipped[q] == 0;
    for (size_t axis = 0; axis < Axes; ++axis) {
      const double offset = positions[axis * weights.size() + q] - own[axis];
      is_near = is_near && std::abs(offset) <= 1;
      shares[axis] = {lagrange_quad<width, 0>(offset + Half), lagrange_quad<width, 4>(offset + Half)};
    }
    if (!is_near) continue;
    skipped[q] = 1;
    const auto share = [&](size_t axis, size_t k) __attribute__((always_inline)) { return shares[axis][k / 4][k % 4]; };
    for (size_t line = 0; line < lines; ++line) {
      const double outer =
          weights[q] * (Axes > 1 ? share(Axes / 3, line % width) : 1) * (Axes > 2 ? share(0, line / width) : 1);
      for (size_t k = 0; k < 2; ++k) held[line][k] += outer * shares[Axes - 1][k];
    }
  }
  size_t corner = node;
  for (size_t axis = 0; axis < Axes; ++axis) corner -= Half * grid.stride(axis);
  for (size_t line = 0; line < lines; ++line) {
    const size_t first = corner + line % width * grid.stride(Axes / 3) + line / width * grid.stride(0);
    for (size_t k = 0; k < width; ++k) sums.add(first + k, held[line][k / 4][k % 4]);
  }
  return weights.size() * (20.0 * Axes + 3 * lines);
}

}  // namespace

SGDCAST_KERNEL double spread_points(const Grid& grid, size_t width, const WeightedPoints& points, RowSums& sums,
                                    RowSums* links) {
  if (width == 6) return spread<1, 6>(grid, points, sums, links);
  if (grid.dimension() == 1) return spread<1, 4>(grid, points, sums, links);
  return grid.dimension() == 2 ? spread<2, 4>(grid, points, sums, links) : spread<3, 4>(grid, points, sums, links);
}

SGDCAST_KERNEL double spread_short_jumps(const Grid& grid, size_t node, View positions, View weights, Span skipped,
                                         RowSums& sums) {
  const size_t d = grid.dimension();
  std::array<double, max_grid_dimension> own{};
  for (size_t axis = 0; axis < d; ++axis) {
    const size_t index = grid.index(node, axis);
    own[axis] = index;
    if (index < reach || index + reach >= grid.axes[axis].cells) return 0;
  }
  return d == 1   ? spread_about<1, 3>(grid, node, own, positions, weights, skipped, sums)
         : d == 2 ? spread_about<2, 3>(grid, node, own, positions, weights, skipped, sums)
                  : spread_about<3, 2>(grid, node, own, positions, weights, skipped, sums);
}

}  // namespace sgdcast
