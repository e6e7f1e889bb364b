#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// Where the mass of a chain lies.
struct Bulk {
  std::vector<Spot> spots;  ///< The medians and deviations of the law at some times.
  double cell = 1;          ///< The width of a first cell at a spot, in its deviations.
  Box reach;                ///< The bounds must hold it.
};

/// Spends the cells of an even grid where the mass is. Those beyond a spot grow with their distance from it.
void fit_to_bulk(Grid& grid, const Bulk& bulk);

}  // namespace sgdcast
