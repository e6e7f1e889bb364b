#pragma once

#include "grid/features.hpp"

namespace sgdcast {

struct Jut : Spot {
  bool is_blade = false;  ///< The target is too thin there to hold a cell, however small.
};

/// Where a target juts out in a corner, an edge or the rim of a sheet. The flow into it is infinite there, and even
/// cells converge slowly and erratically. The widths are `share` of the grid's cells, and inf along an edge.
std::vector<Jut> jutting_corners(const Condition& target, const Grid& grid, double share);

/// What the sides of a grid are.
enum class Sides { loose, fixed, walls };

/// Crowds the cells to those for which that pays, and to which no row can be fitted; see `WedgeFit`. If it takes many,
/// the grid is made coarser to make up for them. If the grid has walls, a target also makes a corner with its image in
/// one that reflects. In three dimensions loose bounds are instead moved to suit a box; see `pin_faces`.
///
/// Returns whether there are any corners. Unless they are pinned, no scheme then shows more than the second order.
bool grade_to_corners(Grid& grid, const DriftDiffusion& model, const Condition& target, Sides sides);

}  // namespace sgdcast
