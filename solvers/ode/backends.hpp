#pragma once

#include "ode/integrator.hpp"

namespace sgdcast {

/// One library's stepper, within one smooth piece.
class OdeBackend {
 public:
  virtual ~OdeBackend() = default;
  virtual void restart(const Vector& x, double time) = 0;
  /// Takes one accepted step, not past `to`. Returns false if no step is small enough.
  virtual bool step(Vector& x, double& time, double to, Piece piece) = 0;
};

std::unique_ptr<OdeBackend> odeint_backend(const OdeSystem& system, size_t size, const OdeOptions& options);
std::unique_ptr<OdeBackend> cvode_backend(const OdeSystem& system, size_t size, const OdeOptions& options);

}  // namespace sgdcast
