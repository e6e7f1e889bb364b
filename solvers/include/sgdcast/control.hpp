#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "sgdcast/errors.hpp"
#include "sgdcast/observer.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

/// dx/dt = rhs(t, x, u), with controls u(t) to be chosen so that objective(x) is least at the last time.
/// A solver calls it from one thread, so it may keep scratch space.
class ControlledSystem {
 public:
  virtual ~ControlledSystem() = default;
  virtual std::vector<double> initial_state() = 0;
  virtual void rhs(double time, std::span<const double> state, std::span<const double> controls,
                   std::span<double> rate) = 0;
  /// The gradients of costate . rhs with respect to the state and to the controls. Both outputs are overwritten.
  virtual void pull_back(double time, std::span<const double> state, std::span<const double> controls,
                         std::span<const double> costate, std::span<double> by_state,
                         std::span<double> by_controls) = 0;
  /// It must be positive, since its logarithm is minimised. `gradient` is overwritten.
  virtual double objective(std::span<const double> state, std::span<double> gradient) = 0;
  /// If true, time counts steps t = 1, 2, ..., and `rhs` is the whole change in step t.
  virtual bool is_discrete() const { return false; }
  /// Rough count of arithmetic in one `rhs`, by which the search limits its work.
  virtual double cost() const { return 1000; }
};

struct Control {
  std::string name = "rate";  ///< The result calls its schedule knot_NAME.
  double typical = 1;         ///< Searches start from schedules that peak at 0.2 to 1.3 times this.
  double highest = std::numeric_limits<double>::infinity();  ///< The lowest is zero.
  /// The search moves by factors of the control, or if this is set, of one minus the control, as suits a momentum.
  bool approaches_one = false;
};

/// Piecewise-linear controls.
struct Knots {
  std::vector<double> times;   ///< Increasing.
  std::vector<double> values;  ///< (knot, control)
};

struct ScheduleOptions {
  std::vector<Control> controls{Control()};
  /// The mesh of knots is refined until that lowers the objective by less than this fraction.
  double tolerance = 2e-4;
  /// Objectives below this are all rounding, and count as equal.
  double floor = 0;
  /// Further starts.
  std::vector<Knots> guesses;
  bool uses_typical_starts = true;
};

/// The best schedule found for the window from 0 to the last of `times`, by the adjoint equations (Saad and Rattray
/// 5 to 7) and L-BFGS from several starts. The group "optimal" holds knot, knot_NAME, state(t, index), the multipliers
/// of the objective's logarithm, `optimality`, and `objective` from a replay with tighter steps. It warns not_converged
/// if the search or the replay falls short.
Result optimise_schedule(ControlledSystem& system, std::span<const double> times, const ScheduleOptions& options = {},
                         const Observer& observer = {});

/// The largest relative difference between `pull_back` and central differences of `rhs` at a state. A correct smooth
/// system gives about 1e-8.
double check_derivatives(ControlledSystem& system, double time, std::span<const double> state,
                         std::span<const double> controls);

}  // namespace sgdcast
