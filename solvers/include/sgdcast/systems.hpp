#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

// The ordinary differential equations that the solvers take. ode.hpp and control.hpp solve them.
namespace sgdcast {

/// dx/dt = rhs(t, x), smooth between its breakpoints.
struct OdeSystem {
  std::function<void(double time, std::span<const double> x, std::span<double> rate)> rhs;
  std::vector<double> breakpoints;
  /// The size below which a component's relative error no longer matters. Optional.
  std::function<double(std::span<const double> x)> magnitude;
  /// A cap on the error allowed in any component. Optional.
  std::function<double(std::span<const double> x)> largest_error;
  /// For CVODES: the half bandwidth if `rhs` is a banded matrix times x, else 0.
  std::size_t bandwidth = 0;
  /// For CVODES on large systems, which are solved by GMRES: the Jacobian's diagonal, as the preconditioner. Optional.
  std::function<void(double time, std::span<double> diagonal)> jacobian_diagonal;
  /// A better preconditioner: it makes a rough solver with (1 - gamma Jacobian), or nothing to have the diagonal.
  /// Optional.
  std::function<std::function<void(std::span<double>)>(double time, double gamma)> rough_solver;
};

enum class OdeMethod {
  automatic,  ///< Dormand-Prince, changing to CVODES if a small system turns out to be stiff.
  odeint,     ///< Boost.Odeint's Dormand-Prince 5(4).
  cvode,      ///< CVODES' BDF of orders 1 to 5.
};

struct OdeOptions {
  OdeMethod method = OdeMethod::automatic;
  double relative = 1e-9;  ///< A step is accepted if each error is below absolute + relative (|x_i| + magnitude).
  double absolute = 1e-30;
  double overflow = 1e290;  ///< A state beyond this has diverged.
  std::size_t max_steps = 20'000'000;
};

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
  /// It must be positive if its logarithm is minimised; see `ScheduleOptions`. `gradient` is overwritten.
  virtual double objective(std::span<const double> state, std::span<double> gradient) = 0;
  /// If true, time counts steps t = 1, 2, ..., and `rhs` is the whole change in step t.
  virtual bool is_discrete() const { return false; }
  /// Rough count of arithmetic in one `rhs`, by which the search limits its work.
  virtual double cost() const { return 1000; }
};

struct Control {
  std::string name = "rate";  ///< The result calls its schedule knot_NAME.
  double typical = 1;         ///< Searches start from schedules that peak at 0.2 to 1.3 times this.
  double highest = std::numeric_limits<double>::infinity();
  /// The search moves by factors of the control, or if this is set, of one minus the control, as suits a momentum.
  bool approaches_one = false;
  double lowest = 0;  ///< It may be negative or infinite only in a search that takes no logarithms.
};

/// A limit on one component of the last state. To limit an integral, make it a component.
struct Budget {
  std::size_t component = 0;
  double limit = 0;
  bool is_exact = false;  ///< Otherwise the component may end lower.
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
  /// The search moves by factors of the controls and of the objective, which suits rates and losses. Without this both
  /// may have any sign, and `tolerance` bounds the estimated gap to the optimum.
  bool takes_logarithms = true;
  std::vector<Budget> budgets;
  /// The times at which `rhs` jumps or has a corner, increasing.
  std::vector<double> breakpoints;
};

}  // namespace sgdcast
