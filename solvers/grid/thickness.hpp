#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// A line that grazes a ball or cuts off a corner meets the target in a short chord, though nothing is thin there. This
/// moves a spot of the target inwards for as long as the target thickens at once, and gives it the widths that it has
/// there. They are inf where they are not narrow beside the box.
Spot thickest_near(Spot spot, const Condition& target, const Box& box);

}  // namespace sgdcast
