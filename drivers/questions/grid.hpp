#pragma once

#include "questions/method.hpp"
#include "sgdcast/density.hpp"

// What the questions density, equilibrium and passage share.
namespace sgdcast {

DensityProblem density_problem(const Setup& setup);

/// The typed diffusion, or a learning model's diffusion approximation.
std::shared_ptr<const DriftDiffusion> diffusion_view(const Setup& setup, DiffusionForm form);

/// A model given by formulas: custom, competitive, a network's slice, or a diffusion.
bool is_typed(const Setup& setup);
/// A learning model or a typed diffusion.
bool has_small_state(const Setup& setup);

/// Why the state does not fit on a grid, or the equilibrium does not exist; empty if all is well.
std::string state_obstacle(const Setup& setup);
/// The same, and why the rule is no Markov chain in the weights alone.
std::string markov_obstacle(const Setup& setup, bool allows_batches);

/// Takes over a solver's one group and its warnings.
void adopt(const Task& task, Result solved);

/// For one-dimensional LMS at equilibrium: if there is none, stores infinite moments, warns, and returns true.
bool report_missing_equilibrium(const Task& task);

}  // namespace sgdcast
