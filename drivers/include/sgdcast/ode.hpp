#pragma once

#include "sgdcast/errors.hpp"
#include "sgdcast/observer.hpp"
#include "sgdcast/result.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// Integrates from `start` at time 0. The group "ode" holds state(t, index) at the times, which increase. From a
/// blow-up on the state is inf, with the warning `unstable`.
///
///     const OdeSystem decay{.rhs = [](double t, auto x, auto rate) { rate[0] = -x[0]; }};
///     const Result result = solve_ode(decay, {1.0}, {0.5, 1.0}, {.method = OdeMethod::cvode});
Result solve_ode(const OdeSystem& system, const std::vector<double>& start, const std::vector<double>& times,
                 const OdeOptions& options = {}, const Observer& observer = {});

}  // namespace sgdcast
