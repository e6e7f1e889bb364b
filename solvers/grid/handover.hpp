#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// A smooth law as one solve has left it, for another to go on from.
struct Handover {
  Grid grid;
  Vector masses;
  Vector offset;  ///< How far the grid has travelled, along each axis.

  Vector masses_on(const Grid& other) const;
  /// Beyond each side lies no more than this share of the mass and of the variance.
  Box support(double slight) const;
};

}  // namespace sgdcast
