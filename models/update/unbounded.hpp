#pragma once

#include "rule/rule.hpp"
#include "update/sampled_update.hpp"

namespace sgdcast {

/// The weights whose variance at equilibrium is infinite, if the update is linear in the weights; otherwise nothing.
/// Of the rule it heeds the first rate, batch size, weight decay and scalar momentum, in any form.
std::optional<std::vector<size_t>> unbounded_weights(const SampledUpdate& update, const Rule& rule);

}  // namespace sgdcast
