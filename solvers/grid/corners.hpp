#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// Where a target juts out in a corner, an edge or the rim of a sheet. The flow into it is infinite there, and even
/// cells converge slowly and erratically. The widths are `share` of the grid's cells, and inf along an edge.
std::vector<Spot> jutting_corners(const Condition& target, const Grid& grid, double share);

/// What the sides of a grid are.
enum class Sides { loose, fixed, walls };

/// Crowds the cells to those for which that pays. If it takes many, the grid is made coarser to make up for them. If
/// the grid has walls, a target also makes a corner with its image in one that reflects. In three dimensions, where
/// cells are dear, loose bounds are instead moved to suit right angles; see `pin_faces`.
///
/// Returns whether there are any corners. Their error depends on where they lie among the nodes, so that no scheme has
/// more than the second order.
bool grade_to_corners(Grid& grid, const DriftDiffusion& model, const Condition& target, Sides sides);

}  // namespace sgdcast
