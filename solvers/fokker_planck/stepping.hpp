#pragma once

#include "fokker_planck/operator.hpp"
#include "grid/frames.hpp"

namespace sgdcast {

/// Carries masses through time under a FluxOperator.
class TimeStepper {
 public:
  virtual ~TimeStepper() = default;
  /// With an L1 error of about `tolerance` at most; returns its own estimate of that error.
  virtual double advance(Vector& masses, double from, double to, double tolerance) = 0;
};

/// The operator and the frames, which it shows the states in between, must outlive it.
///
/// `automatic` takes CVODES if the model depends on time. Otherwise it takes an exponential: rational (see
/// RationalStep) where factorising is cheaper, and a Chebyshev series where it is not.
std::unique_ptr<TimeStepper> make_stepper(TimeIntegrator integrator, FluxOperator& op, const DriftDiffusion& model,
                                          View times, double tolerance, Frames& frames);

/// See `crank_nicolson_steps`.
void crank_nicolson(FluxOperator& op, bool depends_on_time, Span masses, double from, double to, size_t steps);

}  // namespace sgdcast
