#pragma once

#include "control/sweep.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {

struct OptimalSchedule {
  Knots knots;
  double objective = inf;  ///< On fixed steps; report a replay.
  Matrix multipliers;      ///< (time, component)
  /// (knot, control): the projected derivative of the Hamiltonian by the control's logarithm, over the mean
  /// Hamiltonian. For a rate it is twice the relative residual of Saad and Rattray's equation 6.
  Vector residual;
  double optimality = 0;  ///< Its root mean square over time.
  bool has_converged = false;
  size_t gradients = 0;
  Vector prices;         ///< Minus the derivative of the least objective, or of its logarithm, by each budget's limit.
  double overspent = 0;  ///< The largest relative excess over a budget.

  // Without logarithms there is no residual, `optimality` is the length of the projected gradient, and there are these.
  Matrix switching;           ///< (time, control): the derivative of the Hamiltonian by the control.
  double error_estimate = 0;  ///< The relative gap to the local optimum.
  double size = 1;            ///< To which that is relative: the objective's, unless that is zero or nearly cancels.

  /// With the error of the search's steps, if a replay gives this objective.
  double gap(double replayed) const { return error_estimate + or_inf(std::abs(replayed - objective) / size); }
};

/// With `may_stride` a discrete system is smooth in time, so the search may take many of its steps at once. A
/// continuous one then has real fast rates, which allows longer steps too. Without `may_jump` the system is continuous
/// in the state and the controls, which saves a check.
OptimalSchedule find_schedule(ControlledSystem& system, View times, const ScheduleOptions& options,
                              const Observer& observer, bool may_stride = false, bool may_jump = true);

/// The best constant controls, as one knot. It takes no logarithms.
OptimalSchedule find_constants(ControlledSystem& system, double end, const ScheduleOptions& options,
                               const Observer& observer);

struct ControlledPath {
  std::vector<Vector> states;  ///< At each time; inf from a divergence on.
  Matrix controls;             ///< (time, control). For a discrete system, those of that step, or at 0 of the first.
};

using Policy = std::function<void(double time, View state, Span controls)>;

/// Follows the system under a policy with `width` controls. `observe` makes what is kept of a state.
ControlledPath follow_policy(ControlledSystem& system, const Policy& policy, size_t width, View times, OdeSystem shape,
                             const OdeOptions& options, const std::function<Vector(View)>& observe,
                             const Observer& observer);

/// The whole states under a schedule, for a system with these breakpoints.
ControlledPath replay(ControlledSystem& system, const Knots& knots, View times, View breakpoints,
                      const OdeOptions& options, const Observer& observer);

/// The one control that lowers the objective fastest at each instant, for a system that is quadratic in it.
Policy greedy_policy(ControlledSystem& system, const Control& control);

}  // namespace sgdcast
