#pragma once

#include <array>

#include "grid/axis.hpp"
#include "grid/option.hpp"

namespace sgdcast {

constexpr size_t max_grid_dimension = 3;
constexpr size_t max_grid_cells = 2'200'000;

/// Arrays over a grid are row-major. Densities are held as the mass of each cell.
struct Grid {
  std::vector<Axis> axes;
  /// If not 0, quadratures are as fine as for a longest axis of so many cells. Two grids that share it differ by their
  /// bounds alone.
  size_t quadrature_cells = 0;
  bool is_lattice = false;  ///< The law has an atom at each node, and nothing between them.

  size_t dimension() const { return axes.size(); }
  size_t size() const;
  size_t stride(size_t axis) const;
  size_t index(size_t node, size_t axis) const { return node / stride(axis) % axes[axis].cells; }
  /// The same so many places further on; see `Axis::folded`.
  size_t index_near(size_t node, size_t axis, int steps) const;
  /// The node that lies so many places further on, in a plane.
  size_t neighbour(size_t node, std::array<int, 2> steps) const {
    return index_near(node, 0, steps[0]) * stride(0) + index_near(node, 1, steps[1]);
  }
  double number(size_t node, size_t axis) const { return axes[axis].number(index(node, axis)); }
  size_t longest() const;
  double fineness() const { return quadrature_cells > 0 ? quadrature_cells : longest(); }
  bool absorbs() const { return std::ranges::any_of(axes, &Axis::absorbs); }
  Vector points() const;  ///< (axis, node)
  /// On a lattice, the place of the nearest node along an axis, or of one beyond the edges. It has few decimals, so
  /// that it compares with a number in a formula as it would without rounding.
  double snapped(size_t axis, double x) const;
  Vector volumes() const;
  Box box() const;
  double volume() const;
  /// With so many times the cells on every axis.
  Grid refined(double factor) const;
};

/// Every combination of one place on each axis: (axis, point).
Vector product_points(const std::vector<Vector>& axes);

/// Lagrange weights on consecutive nodes, which wrap round on a periodic axis.
struct Stencil {
  static constexpr size_t widest = 8;
  std::array<size_t, widest> nodes;
  std::array<double, widest> weights;
  size_t count;
};

/// How a stencil meets a wall. It narrows to stay centred, down to four nodes, and then:
enum class Edges {
  extrapolate,  ///< goes one-sided, for accuracy;
  clamp,        ///< goes linear and stops at the last node, for stability under iteration.
};

Stencil stencil(const Axis& axis, double position, size_t width, Edges edges);

/// Calls visit(node, weight) over the product of one stencil for each axis.
template <class Visit>
SGDCAST_INLINE void for_each_weight(const Grid& grid, const std::array<Stencil, max_grid_dimension>& stencils,
                                    double weight, Visit visit) {
  const auto along = [&](size_t axis, size_t node, double share, auto next) __attribute__((always_inline)) {
    const Stencil& s = stencils[axis];
    for (size_t k = 0; k < s.count; ++k) next(node * grid.axes[axis].cells + s.nodes[k], share * s.weights[k]);
  };
  if (grid.dimension() == 1) return along(0, 0, weight, visit);
  along(0, 0, weight, [&](size_t node, double share) {
    if (grid.dimension() == 2) return along(1, node, share, visit);
    along(1, node, share, [&](size_t inner, double part) { along(2, inner, part, visit); });
  });
}

/// The density at every combination of some places on each axis, by interpolation. Beyond the edges it is zero.
Vector densities_at(const Grid& grid, View masses, const std::vector<Vector>& places);

/// The same as the masses of another grid.
Vector resample(const Grid& from, View masses, const Grid& to);

}  // namespace sgdcast
