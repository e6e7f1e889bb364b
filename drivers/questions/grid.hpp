#pragma once

#include "questions/method.hpp"
#include "toolkit/grids.hpp"

// What the questions density, equilibrium and passage share.
namespace sgdcast {

/// The typed diffusion, or a learning model's diffusion approximation.
std::shared_ptr<const DiffusionView> diffusion_view(const Setup& setup, DiffusionForm form);

/// Why the state does not fit on a grid, or the equilibrium does not exist; empty if all is well.
std::string state_obstacle(const Setup& setup);

/// The row for another of these questions. An equilibrium takes no feature that changes with time or removes the noise.
Method asked(const QuestionKind& question, Method row);

/// The rules under which the weights alone are a Markov chain, for a batch of one.
constexpr Features markov_features{Feature::scheduled_rate, Feature::annealing};
constexpr std::string_view no_markov_chain = "it follows the weights alone, from one independent draw to the next";

/// Names a solver's answer, and passes its warnings on.
template <class Solution>
void store_solution(const Task& task, Solution&& solution) {
  const Setup& setup = task.setup;
  for (const Warning& warning :
       store(task.group, std::forward<Solution>(solution), density_problem(setup), setup.settings.grid))
    task.warn(warning.code, warning.text);
  if (!setup.question.times.empty()) task.set_times(setup.question.times.size());
}

/// For one-dimensional LMS at equilibrium: if there is none, stores infinite moments, warns, and returns true.
bool report_missing_equilibrium(const Task& task);

}  // namespace sgdcast
