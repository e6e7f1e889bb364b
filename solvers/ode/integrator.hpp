#pragma once

#include <functional>
#include <memory>

#include "core/schedule.hpp"

namespace sgdcast {

/// dx/dt = rhs(t, x), smooth between its breakpoints.
struct OdeSystem {
  std::function<void(double time, View x, Span rate)> rhs;
  Vector breakpoints;
  /// The size below which a component's relative error no longer matters. Optional.
  std::function<double(View x)> magnitude;
  /// A cap on the error allowed in any component. Optional.
  std::function<double(View x)> largest_error;
  /// For CVODES: the half bandwidth if `rhs` is a banded matrix times x, else 0.
  size_t bandwidth = 0;
  /// For CVODES on large systems, which are solved by GMRES: the Jacobian's diagonal, as the preconditioner. Optional.
  std::function<void(double time, Span diagonal)> jacobian_diagonal;
  /// A better preconditioner: it makes a rough solver with (1 - gamma Jacobian), or nothing to have the diagonal.
  /// Optional.
  std::function<std::function<void(Span)>(double time, double gamma)> rough_solver;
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
  size_t max_steps = 20'000'000;
};

/// Advances one state through time.
class OdeIntegrator {
 public:
  virtual ~OdeIntegrator() = default;

  /// Carries x from `from` to `to`, restarting at each breakpoint. Returns false if x left every bound on the way.
  /// The observer, which is given the time reached, may stop it with Interrupted.
  virtual bool advance(Vector& x, double from, double to, const Observer& observer) = 0;
};

/// The system must outlive the integrator.
std::unique_ptr<OdeIntegrator> make_integrator(const OdeSystem& system, size_t size, const OdeOptions& options);

}  // namespace sgdcast
