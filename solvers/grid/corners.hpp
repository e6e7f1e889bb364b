#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// Where a target juts out in a corner, an edge or the rim of a sheet. The flow into it is infinite there, and even
/// cells converge slowly and erratically. The widths are `share` of the grid's cells, and inf along an edge.
std::vector<Spot> jutting_corners(const Condition& target, const Grid& grid, double share);

}  // namespace sgdcast
