#pragma once

#include "core/numbers.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

struct ScheduleGradient {
  double objective = inf;
  Vector gradient;   ///< Of the objective by the knots' values: (knot, control).
  double error = 0;  ///< Its last change as the steps were halved, relative to its largest entry.
};

/// By the exact adjoint of Runge-Kutta steps, which are halved until the gradient and the objective change by less than
/// `tolerance`. A discrete system takes its own steps. The objective may have any sign, and is inf after a blow-up.
ScheduleGradient swept_gradient(ControlledSystem& system, const Knots& knots, double end, double tolerance,
                                const Observer& observer);

/// The same from CVODES' continuous adjoint, which suits stiff systems, and shares nothing with a Sweep but the system.
ScheduleGradient cvodes_gradient(ControlledSystem& system, const Knots& given, double end, double tolerance);

}  // namespace sgdcast
