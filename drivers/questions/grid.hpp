#pragma once

#include "questions/method.hpp"
#include "toolkit/grids.hpp"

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

/// Names a solver's answer, and passes its warnings on.
template <class Solution>
void store_solution(const Task& task, Solution solution) {
  const Setup& setup = task.setup;
  for (const Warning& warning : store(task.group, std::move(solution), density_problem(setup), setup.settings.grid))
    task.warn(warning.code, warning.text);
  if (!setup.question.times.empty()) task.set_times(setup.question.times.size());
}

/// For one-dimensional LMS at equilibrium: if there is none, stores infinite moments, warns, and returns true.
bool report_missing_equilibrium(const Task& task);

}  // namespace sgdcast
