#pragma once

#include "sgdcast/equations.hpp"

namespace sgdcast {

/// Where a path is that would be at `x` without the walls, which reflect it unless they are periodic.
double folded(double x, std::array<double, 2> bounds, std::array<Wall, 2> walls);

/// The target as paths meet it that ignore the grid's walls. Beyond an absorbing wall it has the value just beyond that
/// wall, or if that is zero, -1. The grid must outlive it.
Condition unfolded(const Condition& target, const GridOptions& grid);

}  // namespace sgdcast
