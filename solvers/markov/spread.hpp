#pragma once

#include "grid/grid.hpp"
#include "markov/row_sums.hpp"

namespace sgdcast {

struct WeightedPoints {
  View positions;  ///< (axis, point)
  View weights;
  View skipped;  ///< A point counts only where this is zero.
};

/// Shares points among the nodes of a grid by the clamped weights of `stencil`, many at a time. `width` is 4, or in one
/// dimension also 6. `links`, which may be given for width 4, gains a positive sum at the nodes next to each point.
/// Returns a rough count of the further arithmetic that points near an edge took.
double spread_points(const Grid& grid, size_t width, const WeightedPoints& points, RowSums& sums, RowSums* links);

/// Shares the landings within a cell of their source among the nodes about it, and marks them as skipped. The stencils
/// of `spread_points` change at the source, which for short jumps is a false diffusion of order cell^3 x jump beside
/// the true jump^2. Returns a rough count of arithmetic.
double spread_short_jumps(const Grid& grid, size_t node, View positions, View weights, Span skipped, RowSums& sums);

}  // namespace sgdcast
