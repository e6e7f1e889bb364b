#include "questions/grid.hpp"

#include <fmt/format.h>

#include <atomic>

#include "fokker_planck/solve.hpp"
#include "formula/condition.hpp"
#include "linear/linear_model.hpp"
#include "markov/exact_chain.hpp"
#include "questions/grid_momentum.hpp"
#include "update/jump_moments.hpp"

// From cmake/order.ld. They are null if the linker does not take that script.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char sgdcast_line_code_begin;
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char sgdcast_line_code_end;

namespace sgdcast {
namespace {

// A first density on a line spends a third of its time waiting for its code, one cache line after another.
void fetch_line_code() {
  constexpr std::ptrdiff_t cache_line = 64;
  static std::atomic_flag is_fetched;
  if (is_fetched.test_and_set()) return;
  for (const char* code = &sgdcast_line_code_begin; code < &sgdcast_line_code_end; code += cache_line)
    __builtin_prefetch(code, 0, 2);
}

const ClosedForms* closed_forms(const Setup& setup) {
  return setup.question.kind->settles && setup.model.closed_forms ? &*setup.model.closed_forms : nullptr;
}

// They are for a batch of one, but the diffusion's hold for any.
const ClosedForms* chain_forms(const Setup& setup) {
  return setup.rule.at(1).batch == 1 ? closed_forms(setup) : nullptr;
}

bool has_closed_moments(const Setup& setup) {
  return closed_forms(setup) != nullptr && setup.settings.grid.walls.empty();
}

Wanted wanted_of(const Setup& setup) { return has_closed_moments(setup) ? Wanted::shape : Wanted::all; }

std::vector<Condition> targets_of(const Setup& setup) {
  std::vector<Condition> targets;
  targets.reserve(setup.question.targets.size());
  for (const Formula& target : setup.question.targets) targets.push_back(condition_of(target, setup.model.dimension));
  return targets;
}

// Between real walls the mean and the covariance stay the grid's.
void set_closed_moments(DensitySolution& solution, const Setup& setup, Vector moments, double tail_exponent) {
  const std::pair own(solution.mean, solution.covariance);
  solution.set_moments(std::move(moments), tail_exponent);
  if (!has_closed_moments(setup)) std::tie(solution.mean, solution.covariance) = own;
}

// It is probed about a centre, over these deviations.
double probed_error(const DiffusionView& view, View centre, View deviations) {
  Vector points;
  for (size_t i = 0; i < centre.size(); ++i) {
    for (const double z : {-1.7, -0.9, -0.3, 0.5, 1.1, 1.9}) points.push_back(centre[i] + z * deviations[i]);
  }
  return view.quadrature_error && all_finite(points) ? view.quadrature_error(points) : 0;
}

DensitySolution expanded_density(const Task& task, const DiffusionView& view, const HigherTerms& higher) {
  const Setup& setup = task.setup;
  DensitySolution solution =
      diffusion_density(*view.equation, higher, density_problem(setup), task.grid(), wanted_of(setup), task.observer,
                        higher.order <= 2 && setup.question.fields);
  solution.summary.model_error = quadrature_error(view, solution);
  return solution;
}

void solve_exact_density(const Task& task) {
  const Setup& setup = task.setup;
  if (setup.rule.has_momentum()) return solve_momentum_density(task, true);
  if (report_missing_equilibrium(task)) return;
  DensitySolution solution = chain_density(*task.view(setup.model.chain, task.context()), density_problem(setup),
                                           task.grid(), chain_forms(setup) != nullptr ? wanted_of(setup) : Wanted::all,
                                           task.observer, setup.question.fields);
  if (const ClosedForms* known = chain_forms(setup)) {
    const double rate = setup.rule.at(1).rate;
    set_closed_moments(solution, setup, known->moments(rate, highest_moment), known->tail_exponent(rate));
  }
  store_solution(task, std::move(solution));
}

void solve_exact_curve(const Task& task) {
  const Setup& setup = task.setup;
  store_solution(task, chain_density(*task.view(setup.model.chain, task.context()), density_problem(setup), task.grid(),
                                     Wanted::moments, task.observer));
  task.set_rates(setup.rule);
}

// For the grids that usually meet the default tolerance. A long stretch at one rate costs no more than a few thousand
// updates.
Cost exact_cost(const Setup& setup) {
  constexpr std::array<double, max_grid_dimension> building{1e8, 3e9, 1e11};
  constexpr std::array<double, max_grid_dimension> stepping{2e5, 4e6, 1e8};
  const size_t d = std::min(setup.model.dimension + (setup.rule.has_momentum() ? 1 : 0), max_grid_dimension);
  const double updates = setup.rule.is_constant() ? std::min(setup.question.end(), 3000.0) : 3 * setup.question.end();
  return {.usual = building[d - 1] * (setup.rule.at(1).batch > 1 ? 4 : 1) + updates * stepping[d - 1]};
}

void solve_exact_passage(const Task& task) {
  const Setup& setup = task.setup;
  if (setup.rule.has_momentum()) return solve_momentum_passage(task, true);
  store_solution(task, chain_passage(*task.view(setup.model.chain, task.context()), density_problem(setup),
                                     target_of(setup), task.grid(), task.observer, splitting_of(setup)));
}

void solve_diffusion_density(const Task& task) {
  const Setup& setup = task.setup;
  if (setup.rule.has_momentum()) return solve_momentum_density(task, false);
  if (setup.model.dimension == 1) fetch_line_code();
  const auto view = task.view(setup.model.diffusion, task.context());
  DensitySolution solution = expanded_density(task, *view, {});
  if (const ClosedForms* known = closed_forms(setup)) {
    const PowerLawMoments law = known->diffusion_moments(*view->equation);
    set_closed_moments(solution, setup, law.moments, law.tail_exponent);
  }
  store_solution(task, std::move(solution));
}

void solve_diffusion_passage(const Task& task) {
  const Setup& setup = task.setup;
  if (setup.rule.has_momentum()) return solve_momentum_passage(task, false);
  const auto view = task.view(setup.model.diffusion, task.context());
  PassageSolution solution = diffusion_passage(*view->equation, density_problem(setup), target_of(setup), task.grid(),
                                               task.observer, splitting_of(setup));
  solution.summary.model_error = quadrature_error(*view, setup);
  store_solution(task, solution);
}

void solve_kramers_moyal(const Task& task) {
  const Setup& setup = task.setup;
  const size_t order = setup.settings.kramers_moyal_order;
  const SampledUpdate update = *task.view(setup.model.update, task.context());
  DensitySolution solution = expanded_density(task, *diffusion_view(setup, DiffusionForm::second_moment),
                                              higher_terms(update, setup.rule, order));
  if (solution.picture.axes.empty()) return store_solution(task, std::move(solution));
  Matrix jumps = jump_moments(update, order, solution.picture.axes[0]);
  if (const ClosedForms* known = closed_forms(setup)) {
    solution.set_moments(known->moments(setup.rule.at(1).rate, order), solution.tail_exponent);
    if (solution.moments.back() == inf)
      task.warn("heavy_tail", "By kramers_moyal, a moment up to the 8th is infinite; a lower rate lightens the tail.");
  }
  store_solution(task, std::move(solution));
  task.group.set_index("order", "order", order);
  task.group.set(
      {"jump_moment", "jump moment <H^order>", {"order", setup.model.state_names()[0]}, std::move(jumps.values)});
}

std::string grid_obstacle(const Setup& setup, bool is_exact) {
  if (std::string reason = momentum_obstacle(setup, is_exact); !reason.empty()) return reason;
  const Question& question = setup.question;
  if (question.fields && !question.targets.empty() &&
      (!setup.rule.is_constant() || !setup.model.demands.empty() || target_of(setup).motion))
    return "the answer for every start needs a model, a rule and targets that do not change with t; remove "
           "question.fields";
  return state_obstacle(setup);
}

std::string fokker_planck_obstacle(const Setup& setup) {
  return setup.settings.grid.integrator != TimeIntegrator::automatic && setup.question.kind->settles
             ? "an equilibrium is solved directly, so remove fokker_planck.integrator"
             : grid_obstacle(setup, false);
}

std::string kramers_moyal_obstacle(const Setup& setup) {
  return setup.model.dimension > 1 ? "it serves one dimension" : state_obstacle(setup);
}

}  // namespace

std::shared_ptr<const DiffusionView> diffusion_view(const Setup& setup, DiffusionForm form) {
  Context context = setup.context();
  context.approximation.form = form;
  return setup.model.diffusion.make(context);
}

double quadrature_error(const DiffusionView& view, const DensitySolution& solution) {
  const size_t d = view.equation->dimension();
  Vector deviations;
  for (size_t i = 0; i < d; ++i)
    deviations.push_back(std::sqrt(std::abs(View(solution.covariance).last(d * d)[i * (d + 1)])));
  return probed_error(view, View(solution.mean).last(d), deviations);
}

double quadrature_error(const DiffusionView& view, const Setup& setup) {
  Vector deviations;
  for (const double centre : setup.start.at) deviations.push_back(0.3 * (1 + std::abs(centre)));
  return probed_error(view, setup.start.at, deviations);
}

Condition target_of(const Setup& setup) {
  return setup.question.targets.empty() ? Condition() : first_of(targets_of(setup));
}

Splitting splitting_of(const Setup& setup) {
  return setup.question.splits ? Splitting{targets_of(setup), setup.question.fields} : Splitting();
}

std::string state_obstacle(const Setup& setup) {
  const Views& model = setup.model;
  if (model.dimension > max_grid_dimension) {
    return fmt::format(
        "the state has {} dimensions, and a {} takes up to {}; ask for the curve, or use fewer features or a network's "
        "slice",
        model.dimension, setup.question.kind->name, max_grid_dimension);
  }
  if (!setup.question.kind->settles) return "";
  if (model.counts_updates() && setup.rule.at(1).rate == 0) return "at a learning_rate of zero nothing moves";
  return model.quadratic && model.quadratic->least_loss() == 0
             ? "without noise the equilibrium is a point, which has no density"
             : "";
}

Method asked(const QuestionKind& question, Method row) {
  row.question = &question;
  if (!question.settles) return row;
  row.takes = row.takes - scheduled_features - Features{Feature::annealing, Feature::drift,       Feature::ramp,
                                                        Feature::averaging, Feature::timed_model, Feature::whole_batch};
  row.why = "an equilibrium needs noise and a rule that the method can follow, and nothing may change with time";
  return row;
}

bool diverges(const Setup& setup) {
  const Rule& rule = setup.rule;
  return has_closed_moments(setup) && !rule.has_momentum() && rule.at(1).batch == 1 &&
         !(closed_forms(setup)->tail_exponent(rule.at(1).rate) > 0);
}

bool report_missing_equilibrium(const Task& task) {
  if (!diverges(task.setup)) return false;
  DensitySolution none;
  none.set_moments(Vector(highest_moment), 0);
  store_solution(task, none);
  task.warn(
      "unstable",
      "At this rate the weight diverges with probability one, so there is no equilibrium; lower rule.learning_rate.");
  return true;
}

Method exact_row(const QuestionKind& question, void (*solve)(const Task&)) {
  return asked(question, {.name = "exact",
                          .needs = {&question == &curve_question ? Need::small_chain : Need::chain},
                          .takes = markov_features | Features{Feature::batches} |
                                   (&question == &curve_question ? Features() : momentum_features),
                          .why = no_markov_chain,
                          .reads = {read_grid},
                          .solve = solve,
                          .by_default = Default::unless_dear,
                          .cost = exact_cost,
                          .obstacle = [](const Setup& setup) { return grid_obstacle(setup, true); }});
}

Method fokker_planck_row(const QuestionKind& question, void (*solve)(const Task&), std::vector<SettingsReader> reads) {
  return asked(question,
               {.name = "fokker_planck",
                .needs = {Need::diffusion},
                .takes = markov_features | momentum_features | batch_features | Features{Feature::timed_model},
                .why = no_markov_chain,
                .reads = std::move(reads),
                .solve = solve,
                .by_default = Default::always,
                .obstacle = fokker_planck_obstacle});
}

std::vector<Method> grid_methods() {
  const Method kramers_moyal{.name = "kramers_moyal",
                             .needs = {Need::update},
                             .takes = markov_features,
                             .why = no_markov_chain,
                             .reads = {read_grid, read_kramers_moyal},
                             .solve = solve_kramers_moyal,
                             .obstacle = kramers_moyal_obstacle};
  return {
      exact_row(curve_question, solve_exact_curve),
      exact_row(density_question, solve_exact_density),
      fokker_planck_row(density_question, solve_diffusion_density,
                        {read_grid, read_time_integrator, read_fokker_planck}),
      asked(density_question, kramers_moyal),
      exact_row(equilibrium_question, solve_exact_density),
      fokker_planck_row(equilibrium_question, solve_diffusion_density),
      asked(equilibrium_question, kramers_moyal),
      exact_row(passage_question, solve_exact_passage),
      fokker_planck_row(passage_question, solve_diffusion_passage),
  };
}

}  // namespace sgdcast
