#pragma once

#include "core/numbers.hpp"

namespace sgdcast {

/// How many of the moments about its peak, from power 0 up to `highest`, a density holds well inside its axes: at most
/// the share `tolerance` of each lies beyond half the way to the farther end of some axis.
size_t settled_powers(const std::vector<Vector>& axes, View density, size_t highest, double tolerance);

}  // namespace sgdcast
