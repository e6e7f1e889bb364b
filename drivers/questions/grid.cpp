#include "questions/grid.hpp"

#include <fmt/format.h>

#include "custom/formula_model.hpp"
#include "diffusion/diffusion.hpp"
#include "fokker_planck/solve.hpp"
#include "formula/condition.hpp"
#include "lms/equilibrium.hpp"
#include "lms/lms.hpp"
#include "markov/exact_chain.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

const Lms* settled_lms(const Setup& setup) {
  return setup.question.kind == "equilibrium" && setup.model->dimension() == 1 ? setup.model_as<Lms>() : nullptr;
}

bool has_closed_moments(const Setup& setup) {
  return settled_lms(setup) != nullptr && setup.settings.grid.walls.empty();
}

SampledUpdate update_of(const Setup& setup) { return setup.model_as<LearningModel>()->sampled_update(); }

Condition target_of(const Setup& setup) { return condition_of(setup.question.target, setup.model->dimension()); }

// Between real walls the mean and the covariance stay the grid's.
void set_closed_moments(DensitySolution& solution, const Setup& setup, Vector moments, double tail_exponent) {
  const std::pair own(solution.mean, solution.covariance);
  solution.set_moments(std::move(moments), tail_exponent);
  if (!has_closed_moments(setup)) std::tie(solution.mean, solution.covariance) = own;
}

// A quadrature that is not exact adds to the grid's error. It is probed about a centre, over these deviations.
double quadrature_error(const DriftDiffusion& view, View centre, View deviations) {
  const auto* update = dynamic_cast<const UpdateDiffusion*>(&view);
  Vector points;
  for (size_t i = 0; i < centre.size(); ++i) {
    for (const double z : {-1.7, -0.9, -0.3, 0.5, 1.1, 1.9}) points.push_back(centre[i] + z * deviations[i]);
  }
  return update != nullptr && all_finite(points) ? update->quadrature_error(points) : 0;
}

DensitySolution expanded_density(const Task& task, const DriftDiffusion& view, const HigherTerms& higher) {
  const Setup& setup = task.setup;
  DensitySolution solution = diffusion_density(view, higher, density_problem(setup), setup.settings.grid,
                                               has_closed_moments(setup), task.observer);
  const size_t d = view.dimension();
  Vector deviations;
  for (size_t i = 0; i < d; ++i)
    deviations.push_back(std::sqrt(std::abs(View(solution.covariance).last(d * d)[i * (d + 1)])));
  solution.summary.model_error = quadrature_error(view, View(solution.mean).last(d), deviations);
  return solution;
}

void solve_exact(const Task& task) {
  const Setup& setup = task.setup;
  if (report_missing_equilibrium(task)) return;
  const SampledUpdate update = update_of(setup);
  const auto chain = update_chain(update, setup.rule);
  const DensityProblem problem = density_problem(setup);
  if (setup.question.kind == "passage")
    return store_solution(task, chain_passage(*chain, problem, target_of(setup), setup.settings.grid, task.observer));
  DensitySolution solution =
      chain_density(*chain, problem, setup.settings.grid, has_closed_moments(setup), task.observer);
  if (const Lms* lms = settled_lms(setup)) {
    const double rate = setup.rule.at(1).rate;
    set_closed_moments(solution, setup,
                       lms_equilibrium_moments(jump_moment_series(update, 0, highest_moment), rate, highest_moment),
                       lms_tail_exponent(lms->input_law(), rate));
  }
  store_solution(task, std::move(solution));
}

void solve_fokker_planck(const Task& task) {
  const Setup& setup = task.setup;
  const auto view = diffusion_view(setup, setup.settings.diffusion);
  if (setup.question.kind == "passage") {
    PassageSolution solution =
        diffusion_passage(*view, density_problem(setup), target_of(setup), setup.settings.grid, task.observer);
    Vector deviations;
    for (const double centre : setup.start.at) deviations.push_back(0.3 * (1 + std::abs(centre)));
    solution.summary.model_error = quadrature_error(*view, setup.start.at, deviations);
    return store_solution(task, solution);
  }
  DensitySolution solution = expanded_density(task, *view, {});
  if (settled_lms(setup) != nullptr) {
    Vector drift(2);
    Vector diffusion(2);
    view->coefficients(0, Vector{0, 1}, drift, diffusion);
    const PowerLawMoments law = linear_diffusion_moments(-drift[1], diffusion[0], diffusion[1] - diffusion[0]);
    set_closed_moments(solution, setup, law.moments, law.tail_exponent);
  }
  store_solution(task, std::move(solution));
}

void solve_kramers_moyal(const Task& task) {
  const Setup& setup = task.setup;
  const size_t order = setup.settings.kramers_moyal_order;
  const SampledUpdate update = update_of(setup);
  DensitySolution solution = expanded_density(task, *diffusion_view(setup, DiffusionForm::second_moment),
                                              higher_terms(update, setup.rule, order));
  if (solution.picture.axes.empty()) return store_solution(task, std::move(solution));
  Matrix jumps = jump_moments(update, order, solution.picture.axes[0]);
  if (settled_lms(setup) != nullptr) {
    solution.set_moments(
        lms_equilibrium_moments(jump_moment_series(update, 0, highest_moment), setup.rule.at(1).rate, order),
        solution.tail_exponent);
    if (solution.moments.back() == inf)
      task.warn("heavy_tail", "By kramers_moyal, a moment up to the 8th is infinite; a lower rate lightens the tail.");
  }
  store_solution(task, std::move(solution));
  task.group.set_index("order", "order", order);
  task.group.set(
      {"jump_moment", "jump moment <H^order>", {"order", setup.model->state_names()[0]}, std::move(jumps.values)});
}

std::string exact_obstacle(const Setup& setup) { return markov_obstacle(setup, false); }

std::string fokker_planck_obstacle(const Setup& setup) {
  const bool chooses =
      setup.settings.grid.integrator != TimeIntegrator::automatic && setup.question.kind == "equilibrium";
  return chooses ? "an equilibrium is solved directly, so remove fokker_planck.integrator"
                 : markov_obstacle(setup, true);
}

std::string kramers_moyal_obstacle(const Setup& setup) {
  return setup.model->dimension() > 1 ? "it serves one dimension" : markov_obstacle(setup, false);
}

}  // namespace

DensityProblem density_problem(const Setup& setup) {
  DensityProblem problem{setup.start.at,
                         setup.start.is_point() ? Vector() : setup.start.full_covariance().values,
                         setup.question.times,
                         {},
                         setup.model->state_names()};
  for (const Formula& region : setup.question.regions)
    problem.regions.push_back(condition_of(region, setup.model->dimension()));
  // An equilibrium only uses the start to choose among wells that do not communicate, so it need not be given.
  const auto& bounds = setup.settings.grid.bounds;
  for (size_t i = 0; problem.times.empty() && i < bounds.size(); ++i) {
    if (problem.start[i] <= bounds[i][0] || problem.start[i] >= bounds[i][1])
      problem.start[i] = (bounds[i][0] + bounds[i][1]) / 2;
  }
  return problem;
}

std::shared_ptr<const DriftDiffusion> diffusion_view(const Setup& setup, DiffusionForm form) {
  if (auto typed = std::dynamic_pointer_cast<const FormulaDiffusion>(setup.model)) return typed;
  return std::make_shared<UpdateDiffusion>(update_of(setup), setup.rule, form);
}

bool is_typed(const Setup& setup) { return model_is<FormulaModel>(setup) || model_is<FormulaDiffusion>(setup); }

bool has_small_state(const Setup& setup) { return model_is<LearningModel>(setup) || model_is<FormulaDiffusion>(setup); }

std::string state_obstacle(const Setup& setup) {
  if (const size_t d = setup.model->dimension(); d > max_grid_dimension) {
    return fmt::format(
        "the state has {} dimensions, and a {} takes up to {}; ask for the curve, or use fewer features or a network's "
        "slice",
        d, setup.question.kind, max_grid_dimension);
  }
  if (setup.rule.conjugate_gradient) return "conjugate gradient is not random, so ask for the curve";
  if (setup.question.kind != "equilibrium") return "";
  const auto* typed = setup.model_as<FormulaDiffusion>();
  if (typed != nullptr ? typed->depends_on_time() : !setup.rule.is_constant() || setup.rule.average_after) {
    return "there is an equilibrium only if nothing changes with time; ask for the density instead";
  }
  if (typed == nullptr && setup.rule.at(1).rate == 0) return "at a learning_rate of zero nothing moves";
  const auto* linear = setup.model_as<LinearModel>();
  if (setup.rule.whole_batch || (linear != nullptr && linear->least_loss() == 0))
    return "without noise the equilibrium is a point, which has no density";
  return "";
}

std::string markov_obstacle(const Setup& setup, bool allows_batches) {
  const Rule& rule = setup.rule;
  if (std::string reason = state_obstacle(setup); !reason.empty()) return reason;
  if (rule.has_momentum() || rule.average_after || rule.anneals_by_drift() || rule.order != RowOrder::random) {
    return "with momentum, averaging, annealing by drift or rows in order, the weights alone are no Markov chain";
  }
  if (rule.precondition) return "it does not take precondition";
  if (!allows_batches && (!rule.batch->is_constant() || rule.at(1).batch != 1)) return "it needs batch_size = 1";
  return "";
}

bool report_missing_equilibrium(const Task& task) {
  const Lms* lms = settled_lms(task.setup);
  const Rule& rule = task.setup.rule;
  if (!has_closed_moments(task.setup) || rule.has_momentum() || rule.at(1).batch != 1 ||
      lms_tail_exponent(lms->input_law(), rule.at(1).rate) > 0)
    return false;
  DensitySolution none;
  none.set_moments(Vector(highest_moment), 0);
  store_solution(task, none);
  task.warn(
      "unstable",
      "At this rate the weight diverges with probability one, so there is no equilibrium; lower rule.learning_rate.");
  return true;
}

std::vector<Method> grid_methods() {
  std::vector<Method> rows;
  for (const std::string_view question : {"density", "equilibrium", "passage"}) {
    rows.push_back({question, "exact", model_is<LearningModel>, exact_obstacle, solve_exact});
    rows.push_back({question, "fokker_planck", has_small_state, fokker_planck_obstacle, solve_fokker_planck, always});
    if (question != "passage")
      rows.push_back({question, "kramers_moyal", model_is<LearningModel>, kramers_moyal_obstacle, solve_kramers_moyal});
  }
  return rows;
}

}  // namespace sgdcast
