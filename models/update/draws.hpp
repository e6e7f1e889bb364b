#pragma once

#include "formula/program.hpp"
#include "update/sampled_update.hpp"

namespace sgdcast {

/// For each law of an update, the values of its draw at which the formulas jump or have a corner, whatever the state.
std::vector<Vector> cuts_in_draws(const SampledUpdate& update, const std::vector<Formula>& formulas);

/// The law's even rule, or if there are cuts, panels that end at them. Each stretch between two cuts has exactly its
/// probability, however rare.
Quadrature cut_rule(const Law& law, View cuts, size_t count);

}  // namespace sgdcast
