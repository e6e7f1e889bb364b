#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// If all these corners are right angles between faces that lie across the axes, and no axis has more than two such
/// faces, it tells the axes of them and returns true. The bounds must be free to move outwards by a cell.
bool pin_faces(Grid& grid, const std::vector<Spot>& corners, const Condition& target);

}  // namespace sgdcast
