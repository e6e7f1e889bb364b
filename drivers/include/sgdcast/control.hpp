#pragma once

#include "sgdcast/errors.hpp"
#include "sgdcast/observer.hpp"
#include "sgdcast/result.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// The objective at time `end` under a given schedule, which is constant outside its knots, and its gradient by the
/// knots' values from the adjoint equations. The group "adjoint" holds `objective` and gradient(knot, control).
///
/// OdeMethod::cvode takes CVODES' continuous adjoint, for stiff systems. Otherwise it is the exact adjoint of
/// Runge-Kutta steps, halved until the gradient changes by less than `options.relative`; `error_estimate` is that
/// change.
Result schedule_gradient(ControlledSystem& system, const Knots& knots, double end, const OdeOptions& options = {},
                         const Observer& observer = {});

/// The best schedule found for the window from 0 to the last of `times`, by the adjoint equations (Saad and Rattray
/// 5 to 7) and L-BFGS from several starts. The group "optimal" holds knot, knot_NAME, state(t, index), the multipliers
/// of the objective's logarithm, `optimality`, and `objective` from a replay with tighter steps. It warns not_converged
/// if the search or the replay falls short. Budgets add `price`. Without logarithms the multipliers are the objective's
/// own, and `switching` and `error_estimate` are added.
Result optimise_schedule(ControlledSystem& system, std::span<const double> times, const ScheduleOptions& options = {},
                         const Observer& observer = {});

/// The largest relative difference between `pull_back` and central differences of `rhs` at a state. A correct smooth
/// system gives about 1e-8.
double check_derivatives(ControlledSystem& system, double time, std::span<const double> state,
                         std::span<const double> controls);

}  // namespace sgdcast
