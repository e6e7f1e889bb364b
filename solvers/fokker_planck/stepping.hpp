#pragma once

#include "fokker_planck/operator.hpp"
#include "grid/frames.hpp"

namespace sgdcast {

/// It is shown states between the output times.
using Watch = std::function<void(View masses)>;

/// Carries masses through time under a FluxOperator.
class TimeStepper {
 public:
  virtual ~TimeStepper() = default;
  /// With an L1 error of about `tolerance` at most; returns its own estimate of that error.
  virtual double advance(Vector& masses, double from, double to, double tolerance) = 0;
};

/// The operator and `watch` must outlive it.
///
/// On a line `automatic` takes rational steps (see RationalStep), or CVODES if the model depends on time. In more
/// dimensions it takes Chebyshev series, and rational steps only where factorising is cheaper.
std::unique_ptr<TimeStepper> make_stepper(TimeIntegrator integrator, FluxOperator& op, const DriftDiffusion& model,
                                          View times, double tolerance, const Watch& watch);

/// For coefficients that move. They are frozen at the middles of one, two and three equal parts of a step, and the
/// results of the Chebyshev series are extrapolated to order six.
std::unique_ptr<TimeStepper> make_extrapolated_stepper(FluxOperator& op, const DriftDiffusion& model, double end,
                                                       double tolerance, const Watch& watch);

/// See `crank_nicolson_steps`.
void crank_nicolson(FluxOperator& op, bool depends_on_time, Span masses, double from, double to, size_t steps);

}  // namespace sgdcast
