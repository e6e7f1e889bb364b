#pragma once

#include "fokker_planck/axis_operator.hpp"
#include "grid/grid.hpp"

namespace sgdcast {

/// Of the first two derivatives.
constexpr size_t widest_half = 4;

/// The derivative of the given order as a difference of fluxes through the faces, from `2 half` nodes about each.
/// Near a wall the stencils narrow to stay centred. No flux passes a reflecting wall, and the value is zero on an
/// absorbing one. From the third derivative up, values beyond a wall count as zero instead, which keeps it stable.
AxisOperator conservative_derivative(const Axis& axis, size_t order, size_t half);

/// The first derivative at the nodes, one-sided at the walls.
AxisOperator pointwise_derivative(const Axis& axis, size_t half);

}  // namespace sgdcast
