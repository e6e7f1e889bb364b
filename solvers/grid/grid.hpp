#pragma once

#include <array>

#include "core/numbers.hpp"
#include "sgdcast/density.hpp"

namespace sgdcast {

constexpr size_t max_grid_dimension = 3;
constexpr size_t max_grid_cells = 2'200'000;

inline bool absorbs(const std::array<Wall, 2>& walls) {
  return walls[0] == Wall::absorbing || walls[1] == Wall::absorbing;
}

/// Cells of equal width in a coordinate u. The state is x = u, or on a stretched axis x = centre + scale sinh(u),
/// which reaches far tails with few cells. A position counts cells: node k, at a cell's centre, has position k.
struct Axis {
  double low = 0;
  double high = 1;
  size_t cells = 1;
  double centre = 0;
  double scale = 0;  ///< 0: not stretched.
  double lean = 0;   ///< If 1 or -1, x = centre + lean scale exp(lean u), which approaches the centre from one side.
  std::array<Wall, 2> walls{Wall::reflecting, Wall::reflecting};
  std::array<bool, 2> is_final{};  ///< Of each edge: nothing lies beyond it, and `extend` leaves it alone.

  static Axis stretched(double from, double to, double centre, double scale);

  bool is_periodic() const { return walls[0] == Wall::periodic; }
  bool absorbs() const { return sgdcast::absorbs(walls); }
  double step() const { return (high - low) / cells; }
  double to_state(double u) const {
    return scale == 0 ? u : centre + scale * (lean == 0 ? std::sinh(u) : lean * std::exp(lean * u));
  }
  double to_coordinate(double x) const {
    if (scale == 0) return x;
    return lean == 0 ? std::asinh((x - centre) / scale) : lean * std::log(lean * (x - centre) / scale);
  }
  double at(double position) const { return to_state(low + (position + 0.5) * step()); }
  double position(double x) const { return (to_coordinate(x) - low) / step() - 0.5; }
  /// Replaces states by their positions, on an axis with no lean. Those of states that are not finite are off the axis,
  /// or NaN.
  void to_positions(Span x) const;
  /// Of a cell at x.
  double width(double x) const { return scale == 0 ? step() : step() * std::hypot(lean == 0 ? scale : 0, x - centre); }
  double edge(size_t side) const { return to_state(side == 0 ? low : high); }
  Vector nodes() const;
  /// Add cells of the same width on one side, or take some away, so that nodes stay nodes.
  void extend(size_t side, size_t count);
  void trim(size_t side, size_t count);
};

/// Arrays over a grid are row-major. Densities are held as the mass of each cell.
struct Grid {
  std::vector<Axis> axes;
  /// If not 0, quadratures are as fine as for a longest axis of so many cells. Two grids that share it differ by their
  /// bounds alone.
  size_t quadrature_cells = 0;

  size_t dimension() const { return axes.size(); }
  size_t size() const;
  size_t stride(size_t axis) const;
  size_t index(size_t node, size_t axis) const { return node / stride(axis) % axes[axis].cells; }
  size_t longest() const;
  double fineness() const { return quadrature_cells > 0 ? quadrature_cells : longest(); }
  bool absorbs() const { return std::ranges::any_of(axes, &Axis::absorbs); }
  Vector points() const;  ///< (axis, node)
  Vector volumes() const;
  Grid refined(double factor) const;
};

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

/// The masses on a grid with the same ends, by interpolating the density.
Vector resample(const Grid& from, View masses, const Grid& to);

/// Weights that integrate a smooth density, given by its masses, over a region that cuts through cells.
Vector region_weights(const Grid& grid, const Condition& region);

}  // namespace sgdcast
