#include "questions/grid_momentum.hpp"

#include <fmt/format.h>

#include "phase/solve.hpp"
#include "questions/grid.hpp"
#include "update/momentum.hpp"

namespace sgdcast {

MomentumViews::MomentumViews(const Task& task, bool is_exact)
    : diffusion_(
          diffusion_view(task.setup, is_exact ? DiffusionForm::variance : task.setup.settings.approximation.form)),
      momentum_(momentum_schedule(task.setup.rule)),
      chain_(is_exact ? task.view(task.setup.model.chain, task.context()) : nullptr) {}

std::string momentum_obstacle(const Setup& setup, bool is_exact) {
  if (!setup.rule.has_momentum()) return "";
  if (setup.model.dimension > 1)
    return fmt::format("with rule.momentum it serves one weight, and this model has {}", setup.model.dimension);
  if (!setup.settings.grid.walls.empty())
    return "with rule.momentum a wall has no rule for the step; remove grid.walls";
  if (is_exact) return "";
  if (setup.rule.anneal) return "Kramers' equation does not restart the step, as rule.anneal does beside rule.momentum";
  return setup.settings.approximation.form == DiffusionForm::modified
             ? R"(with rule.momentum, fokker_planck.diffusion may be "second_moment" or "variance", but not "modified")"
             : "";
}

void solve_momentum_density(const Task& task, bool is_exact) {
  const Setup& setup = task.setup;
  const MomentumViews views(task, is_exact);
  std::optional<Vector> moments;
  if (setup.question.kind->settles) {
    moments = linear_moments(*task.view(setup.model.update, task.context()), setup.rule.at(1),
                             is_exact ? std::nullopt : std::optional(setup.settings.approximation.form));
  }
  DensitySolution solution;
  if (!moments || moments->front() < inf) {
    solution = momentum_density(views.ball(), density_problem(setup), task.grid(),
                                moments ? Wanted::shape : Wanted::all, setup.question.fields, task.observer);
    if (!is_exact) solution.summary.model_error = quadrature_error(views.diffusion(), solution);
  }
  if (moments) solution.set_moments(*moments, std::nullopt);
  store_solution(task, std::move(solution));
  if (!moments || moments->back() < inf) return;
  if (moments->front() == inf)
    return task.warn("unstable",
                     "At this rate and momentum even the mean size of the weight grows without bound, so no "
                     "equilibrium is given; lower rule.learning_rate or rule.momentum.");
  task.warn("heavy_tail",
            fmt::format("By {}, moments of order {} and above are infinite, so averages over runs converge "
                        "slowly; a lower rate lightens the tail.",
                        task.group.name, std::ranges::find(*moments, inf) - moments->begin() + 1));
}

void solve_momentum_passage(const Task& task, bool is_exact) {
  const Setup& setup = task.setup;
  const MomentumViews views(task, is_exact);
  PassageSolution solution = momentum_passage(views.ball(), density_problem(setup), target_of(setup),
                                              splitting_of(setup), task.grid(), task.observer);
  if (!is_exact) solution.summary.model_error = quadrature_error(views.diffusion(), setup);
  store_solution(task, solution);
}

}  // namespace sgdcast
