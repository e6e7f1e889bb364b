#pragma once

#include "fokker_planck/stepping.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {

/// CVODES' implicit steps. The operator and `watch` must outlive it.
class CvodeStepper final : public TimeStepper {
 public:
  /// `tolerance` is for all of the time up to `end`.
  CvodeStepper(FluxOperator& op, const DriftDiffusion& model, double end, double tolerance, const Watch& watch);

  double advance(Vector& masses, double from, double to, double tolerance) override;
  /// Stops early once `goes_on`, which is given the time every few steps, says no. Returns the time reached.
  double advance_while(Vector& masses, double from, double to, const std::function<bool(double)>& goes_on);

 private:
  const Watch& watch_;
  OdeSystem system_;
  std::unique_ptr<OdeIntegrator> integrator_;
};

}  // namespace sgdcast
