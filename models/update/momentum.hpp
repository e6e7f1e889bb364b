#pragma once

#include "rule/rule.hpp"
#include "update/diffusion_form.hpp"
#include "update/sampled_update.hpp"

// One weight under a scalar momentum.
namespace sgdcast {

/// The share of the previous step that each update keeps.
SchedulePtr momentum_schedule(const Rule& rule);

/// If the update is linear in the weight, the equilibrium's moments of the powers 1 to 8, with inf for those that do
/// not exist; otherwise nothing. They are the chain's, or with a `form` those of Kramers' equation.
std::optional<Vector> linear_moments(const SampledUpdate& update, const Update& rule,
                                     std::optional<DiffusionForm> form);

}  // namespace sgdcast
