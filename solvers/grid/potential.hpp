#pragma once

#include "grid/effort.hpp"
#include "linear/matrix.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// The integrals of  diffusion^-1 drift . dx  along straight segments: the fall of the potential, if there is one.
/// `from` and `to` are (axis, segment). Each is halved until it is good to `tolerance`, so a jump is located as well;
/// it is not finite if that fails, or if the diffusion is singular.
Vector potential_falls(const DriftDiffusion& model, double time, const Matrix& from, const Matrix& to, double tolerance,
                       Effort* effort = nullptr);

}  // namespace sgdcast
