#pragma once

#include "questions/method.hpp"
#include "toolkit/grids.hpp"

// What the questions density, equilibrium, passage and spectrum share.
namespace sgdcast {

/// The typed diffusion, or a learning model's diffusion approximation.
std::shared_ptr<const DiffusionView> diffusion_view(const Setup& setup, DiffusionForm form);

/// Why the state does not fit on a grid, or the equilibrium does not exist; empty if all is well.
std::string state_obstacle(const Setup& setup);

/// What a quadrature that is not exact adds to the grid's error: about a density's last frame, or about the start.
double quadrature_error(const DiffusionView& view, const DensitySolution& solution);
double quadrature_error(const DiffusionView& view, const Setup& setup);

/// The union of the question's targets; empty if it has none.
Condition target_of(const Setup& setup);
Splitting splitting_of(const Setup& setup);

/// The row for another of these questions. An equilibrium takes no feature that changes with time or removes the noise.
Method asked(const QuestionKind& question, Method row);

Method exact_row(const QuestionKind& question, void (*solve)(const Task&));
Method fokker_planck_row(const QuestionKind& question, void (*solve)(const Task&),
                         std::vector<SettingsReader> reads = {read_grid, read_fokker_planck});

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

/// Whether a closed form shows that there is no equilibrium, as for one-dimensional LMS.
bool diverges(const Setup& setup);
/// If so, stores infinite moments, warns, and returns true.
bool report_missing_equilibrium(const Task& task);

}  // namespace sgdcast
