#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// Weights that integrate a smooth density, given by its masses, over a region that cuts through cells. If the region
/// can be enclosed, only the cells that it cuts are sampled, and so more finely.
Vector region_weights(const Grid& grid, const Condition& region);

}  // namespace sgdcast
