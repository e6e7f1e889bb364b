#pragma once

#include "grid/grid.hpp"
#include "markov/row_sums.hpp"

namespace sgdcast {

/// Shares weighted points among the nodes of a grid by Lagrange weights, as `stencil` does, but many at a time.
///
/// `positions` is (axis, point). `width` is 4, or in one dimension also 6. A point is left out if its entry of
/// `skipped` is not zero or its stencil meets an edge; those are listed in `left`. `links`, which may be given for
/// width 4, gains a positive sum at the nodes next to each point.
void spread_points(const Grid& grid, size_t width, View positions, View weights, View skipped, RowSums& sums,
                   RowSums* links, std::vector<size_t>& left);

}  // namespace sgdcast
