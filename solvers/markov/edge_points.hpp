#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// A point of a quadrature, in the panel between a node and the next along each axis.
struct EdgePoint {
  size_t node;
  std::array<double, 2> offsets;  ///< From it, in cells.
  double weight;                  ///< In cells.
  Vector state;
};

/// Over the part of a plane that lies outside a target, and within so many cells of its edge. `outside` is the share of
/// each node that lies outside. Parts of the target that are no thicker than a cell do not count, since too few draws
/// would meet them.
std::vector<EdgePoint> points_near_edge(const Grid& grid, const Condition& target, View outside, int reach);

/// Whether there are such parts.
bool has_thin_part(const Grid& grid, View outside);

}  // namespace sgdcast
