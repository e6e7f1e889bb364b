#include "questions/grid.hpp"

#include <fmt/format.h>

#include "custom/formula_model.hpp"
#include "diffusion/diffusion.hpp"
#include "fokker_planck/kramers_moyal.hpp"
#include "formula/condition.hpp"
#include "grid/refine_density.hpp"
#include "lms/equilibrium.hpp"
#include "lms/lms.hpp"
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
void store_closed_moments(const Task& task, Vector moments, double tail_exponent) {
  const Variable mean = task.group.at("mean");
  const Variable covariance = task.group.at("covariance");
  set_moments(task.group, std::move(moments), tail_exponent);
  if (const auto warning = heavy_tail_warning(task.group)) task.warn(warning->code, warning->text);
  if (has_closed_moments(task.setup)) return;
  task.group.set(mean);
  task.group.set(covariance);
}

// A quadrature that is not exact adds to the grid's error. It is probed about the last mean, or about the start.
void add_quadrature_error(const Task& task, const DriftDiffusion& view) {
  const auto* update = dynamic_cast<const UpdateDiffusion*>(&view);
  if (update == nullptr || task.group.find("error_estimate") == nullptr) return;
  const size_t d = view.dimension();
  const Variable* means = task.group.find("mean");
  Vector points;
  for (size_t i = 0; i < d; ++i) {
    const double centre = means == nullptr ? task.setup.start.at[i] : View(means->values).last(d)[i];
    const double spread = means == nullptr
                              ? 0.3 * (1 + std::abs(centre))
                              : std::sqrt(std::abs(View(task.group.at("covariance").values).last(d * d)[i * (d + 1)]));
    for (const double z : {-1.7, -0.9, -0.3, 0.5, 1.1, 1.9}) points.push_back(centre + z * spread);
  }
  const double added = all_finite(points) ? update->quadrature_error(points) : 0;
  if (added == 0) return;
  Variable estimate = task.group.at("error_estimate");
  estimate.values[0] += added;
  task.group.set(estimate);
  if (added <= task.setup.settings.grid.tolerance) return;
  task.warn("under_resolved", fmt::format("The averages over the random variables in {} are good to about {:.2g} only; "
                                          "use the methods exact or simulation.",
                                          task.group.name, added));
}

void solve_exact(const Task& task) {
  const Setup& setup = task.setup;
  if (report_missing_equilibrium(task)) return;
  const SampledUpdate update = update_of(setup);
  const auto chain = update_chain(update, setup.rule);
  const auto guide = diffusion_view(setup, DiffusionForm::second_moment);
  const DensityProblem problem = density_problem(setup);
  adopt(task, setup.question.kind == "passage"
                  ? solve_chain_passage(*chain, *guide, problem, target_of(setup), setup.settings.grid, task.observer)
                  : solve_chain_density(*chain, *guide, problem, setup.settings.grid, has_closed_moments(setup),
                                        task.observer));
  if (const Lms* lms = settled_lms(setup)) {
    const double rate = setup.rule.at(1).rate;
    store_closed_moments(task,
                         lms_equilibrium_moments(jump_moment_series(update, 0, highest_moment), rate, highest_moment),
                         lms_tail_exponent(lms->input_law(), rate));
  }
}

void solve_fokker_planck(const Task& task) {
  const Setup& setup = task.setup;
  const auto view = diffusion_view(setup, setup.settings.diffusion);
  const DensityProblem problem = density_problem(setup);
  adopt(task, setup.question.kind == "passage"
                  ? solve_passage(*view, problem, target_of(setup), setup.settings.grid, task.observer)
                  : solve_expansion("fokker_planck", *view, {}, problem, setup.settings.grid, has_closed_moments(setup),
                                    task.observer));
  add_quadrature_error(task, *view);
  if (settled_lms(setup) == nullptr) return;
  Vector drift(2);
  Vector diffusion(2);
  view->coefficients(0, Vector{0, 1}, drift, diffusion);
  const PowerLawMoments law = linear_diffusion_moments(-drift[1], diffusion[0], diffusion[1] - diffusion[0]);
  store_closed_moments(task, law.moments, law.tail_exponent);
}

void solve_kramers_moyal(const Task& task) {
  const Setup& setup = task.setup;
  const size_t order = setup.settings.kramers_moyal_order;
  const SampledUpdate update = update_of(setup);
  const auto view = diffusion_view(setup, DiffusionForm::second_moment);
  adopt(task, solve_expansion("kramers_moyal", *view, higher_terms(update, setup.rule, order), density_problem(setup),
                              setup.settings.grid, has_closed_moments(setup), task.observer));
  add_quadrature_error(task, *view);
  if (task.group.find("density") == nullptr) return;
  const std::string axis = setup.model->state_names()[0];
  task.group.set_index("order", "order", order);
  task.group.set({"jump_moment",
                  "jump moment <H^order>",
                  {"order", axis},
                  jump_moments(update, order, task.group.at(axis).values).values});
  if (settled_lms(setup) == nullptr) return;
  const Vector moments =
      lms_equilibrium_moments(jump_moment_series(update, 0, highest_moment), setup.rule.at(1).rate, order);
  set_moments(task.group, moments, std::nullopt);
  if (moments.back() == inf)
    task.warn("heavy_tail", "By kramers_moyal, a moment up to the 8th is infinite; a lower rate lightens the tail.");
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

void adopt(const Task& task, Result solved) {
  task.group.variables = std::move(solved.groups[0].variables);
  if (!task.setup.question.times.empty()) task.set_times(task.setup.question.times.size());
  for (const Warning& warning : solved.warnings) task.warn(warning.code, warning.text);
}

bool report_missing_equilibrium(const Task& task) {
  const Lms* lms = settled_lms(task.setup);
  const Rule& rule = task.setup.rule;
  if (!has_closed_moments(task.setup) || rule.has_momentum() || rule.at(1).batch != 1 ||
      lms_tail_exponent(lms->input_law(), rule.at(1).rate) > 0)
    return false;
  set_moments(task.group, Vector(highest_moment), 0);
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
