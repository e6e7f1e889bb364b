#pragma once

#include "ode/gaussian.hpp"
#include "update/sampled_update.hpp"

namespace sgdcast {

/// The weights whose variance at equilibrium is infinite, if the update is linear in the weights; otherwise none.
/// `at` gives the mean and the variance of one update, for a state of `size` numbers that begins with the weights.
std::vector<size_t> unbounded_weights(const SampledUpdate& update, const Lineariser& at, size_t size);

}  // namespace sgdcast
