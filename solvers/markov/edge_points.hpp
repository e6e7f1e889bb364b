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
/// each node that lies outside. The points of a panel follow each other.
std::vector<EdgePoint> points_near_edge(const Grid& grid, const Condition& target, View outside, size_t reach);

}  // namespace sgdcast
