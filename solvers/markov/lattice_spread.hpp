#pragma once

#include "grid/effort.hpp"
#include "grid/grid.hpp"
#include "markov/row_sums.hpp"

namespace sgdcast {

/// Applies the walls of an axis to a landing; false if one absorbs it.
using Confine = std::function<bool(size_t axis, double& x)>;

/// Shares weights on an even lattice in a plane among the nodes, and returns the weight that walls absorb. They stand
/// for a smooth law, and are first interpolated to so many points in a cell. The comb that they leave falls as the
/// square of that.
double spread_lattice(const Grid& grid, const std::vector<Vector>& places, View weights, double points_in_cell,
                      const Confine& confine, RowSums& sums, Effort& effort);

}  // namespace sgdcast
