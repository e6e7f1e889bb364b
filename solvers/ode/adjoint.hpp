#pragma once

#include "core/numbers.hpp"
#include "sgdcast/control.hpp"

namespace sgdcast {

/// The gradient of the objective's logarithm by the knots' values, from CVODES' own continuous adjoint. It is far
/// slower than a Sweep and shares nothing with it but the system, which makes it a check. The knots span the window.
Vector cvodes_gradient(ControlledSystem& system, const Knots& knots, double tolerance = 1e-10);

}  // namespace sgdcast
