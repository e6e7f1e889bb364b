#pragma once

#include <memory>

#include "core/schedule.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// For `OdeSystem::magnitude`: components below a millionth of the largest are held to that, not to their own size.
inline double usual_magnitude(View x) { return 1e-6 * max_abs(x); }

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
