#pragma once

#include "questions/method.hpp"

// An equilibrium's moments may not exist, and neither a sample nor a Gaussian shows that.
namespace sgdcast {

/// For an approximation whose moments are always finite. If the variance is known to be infinite, it warns, or as a
/// default method gives no answer.
void check_finite_variance(const Task& task);

/// Sets to inf the simulated moments that are known not to exist, and their standard errors. Where nothing is
/// known, it warns of a variance that a few runs carry.
void mark_infinite_moments(const Task& task);

}  // namespace sgdcast
