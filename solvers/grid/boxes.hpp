#pragma once

#include "grid/grid.hpp"

// The boxes from which searches between the nodes set out.
namespace sgdcast {

/// Where a box is cut in two. Formulas like to put their singular points in the very middle.
constexpr double off_middle = 0.4817;

/// Nearly even cuts along each axis, with its ends.
std::vector<Vector> cuts_of(const Box& box);

/// The boxes between those.
std::vector<Box> tiles_of(const Box& box);

/// Boxes that fill `whole` about `core`, in shells that double in size.
std::vector<Box> shells_about(Box core, const Box& whole);

}  // namespace sgdcast
