#pragma once

#include "action/action.hpp"
#include "update/diffusion_form.hpp"
#include "update/sampled_update.hpp"

namespace sgdcast {

/// batch ln E exp(rate p . H / batch), for the update direction H. Draws that only add to one another are averaged one
/// group at a time, so the cost is linear in their number.
std::unique_ptr<Hamiltonian> update_hamiltonian(const SampledUpdate& update, double rate, double batch);

/// Its expansion to second order in p, by the second moment or the variance.
std::unique_ptr<Hamiltonian> quadratic_hamiltonian(const SampledUpdate& update, double rate, double batch,
                                                   DiffusionForm form);

/// Why these cannot be had; empty if they can.
std::string cumulant_obstacle(const SampledUpdate& update);

}  // namespace sgdcast
