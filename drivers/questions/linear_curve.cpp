#include <fmt/format.h>

#include "moments/recursion.hpp"
#include "questions/linear.hpp"
#include "questions/training.hpp"

namespace sgdcast {
namespace {

constexpr double integration_products = 5000;

// The count of products for the curve; a limit on the rate takes some more.
double curve_products(const Setup& setup) {
  const double end = setup.question.end();
  return 30 + (can_leap(setup.rule) ? std::min(end, 4 * power_products(end)) : end);
}

double asymptotic_products(const Setup& setup) { return 100 + setup.rule.anneal->after; }

void warn_if_unstable(const Task& task, Fidelity fidelity, const LinearProblem& problem, const LinearCurve& curve) {
  const Rule& rule = problem.rule;
  const bool holds_rate = !rule.anneal || rule.momentum_kind == Momentum::adaptive;
  if (holds_rate && rule.has_constant_schedules() && !rule.momentum_form.nesterov && !rule.has_weight_decay()) {
    const LinearStability stability(*problem.noise, SteadyRule::of(rule));
    if (!stability.is_stable(rule.rate->at(1))) {
      const bool own = fidelity != Fidelity::exact;
      return task.warn("unstable", fmt::format("{} rate {:.6g} is above the mean-square limit {:.6g}, so the expected "
                                               "loss grows without bound; lower rule.learning_rate.",
                                               own ? "In the " + task.group.name + " approximation the" : "The",
                                               rule.rate->at(1), stability.max_rate()));
    }
  }
  // Under any other schedule: a loss that is a million times the start's and the noise's.
  double ordinary = sum(problem.noise->variance_at_optimum()) / sum(problem.noise->eigenvalues());
  for (size_t i = 0; i < problem.noise->modes(); ++i)
    ordinary += problem.noise->eigenvalues()[i] * problem.start.second[problem.noise->diagonal_entry(i)];
  const bool explodes = curve.back().excess_loss > 1e6 * ordinary;
  if (curve.back().mean_square == inf || explodes)
    task.warn("unstable", "The expected loss explodes under this schedule; lower rule.learning_rate or the momentum.");
}

template <class Solve>
void predict(const Task& task, Fidelity fidelity, double products, Solve solve) {
  const Setup& setup = task.setup;
  const LinearProblem problem = linear_problem(*setup.model.quadratic, context_at(setup, fidelity), products);
  const LinearCurve curve = solve(problem);
  task.set_course(*setup.model.observables.make(task.context()),
                  linear_course(*setup.model.quadratic, setup.start, curve));
  task.set_rates(problem.rule);
  if (curve.size() == task.setup.question.times.size()) warn_if_unstable(task, fidelity, problem, curve);
}

template <Fidelity Use>
void solve_recursion(const Task& task) {
  if (!idle_obstacle(task.setup).empty()) return predict_by_rows(task, true);
  predict(task, Use, curve_products(task.setup),
          [&](const LinearProblem& problem) { return exact_curve(problem, task.setup.question.times, task.observer); });
}

template <bool SmallNoise>
void solve_integrated(const Task& task) {
  const Settings& settings = task.setup.settings;
  const Closure closure = !SmallNoise               ? Closure::exact
                          : settings.poisson_timing ? Closure::second_moment
                                                    : Closure::variance;
  predict(task, Fidelity::exact, integration_products, [&](const LinearProblem& problem) {
    return integrated_curve(problem, closure, task.setup.question.times, settings.ode, task.observer);
  });
}

void solve_asymptotic(const Task& task) {
  predict(task, Fidelity::exact, asymptotic_products(task.setup), [&](const LinearProblem& problem) {
    return asymptotic_curve(problem, task.setup.question.times, task.observer);
  });
}

Cost cost(const Setup& setup, Fidelity fidelity, double products) {
  return {recursion_work(*setup.model.quadratic, context_at(setup, fidelity), products),
          "lower the last time or the dimension"};
}

// The eigenbasis has no place for an idle start, but the rows have.
std::string exact_obstacle(const Setup& setup) {
  const Rule& rule = setup.rule;
  return rule.average_after || rule.precondition || rule.momentum_kind != Momentum::scalar ? idle_obstacle(setup) : "";
}

template <Fidelity Use>
Method recursion_row(std::string_view name, Needs needs, Default by_default = Default::never) {
  const auto work = [](const Setup& setup) {
    if (idle_obstacle(setup).empty()) return cost(setup, Use, curve_products(setup));
    return Cost{row_work(*setup.model.outputs, setup.rule, setup.question.end(), true), "lower the last time"};
  };
  return {&curve_question,
          name,
          needs,
          recursion_features | framework_features,
          no_recursion,
          {},
          solve_recursion<Use>,
          by_default,
          work,
          Use == Fidelity::exact ? exact_obstacle : idle_obstacle};
}

template <bool SmallNoise>
Method integrated_row(std::string_view name) {
  return {&curve_question,
          name,
          {Need::quadratic},
          recursion_features,
          no_recursion,
          {SmallNoise ? read_small_noise : read_ode},
          solve_integrated<SmallNoise>,
          Default::never,
          [](const Setup& setup) { return cost(setup, Fidelity::exact, integration_products); },
          idle_obstacle};
}

}  // namespace

std::vector<Method> linear_curve_methods() {
  return {
      recursion_row<Fidelity::exact>("exact", {Need::quadratic}),
      recursion_row<Fidelity::diagonal>("diagonal", {Need::quadratic, Need::rows}),
      recursion_row<Fidelity::gaussian>("gaussian", {Need::quadratic, Need::rows}, Default::always),
      recursion_row<Fidelity::gaussian>("gaussian", {Need::quadratic}),
      integrated_row<false>("continuous"),
      integrated_row<true>("small_noise"),
      {.question = &curve_question,
       .name = "asymptotic",
       .needs = {Need::quadratic},
       .takes = asymptotic_features,
       .why = no_asymptotics,
       .solve = solve_asymptotic,
       .cost = [](const Setup& setup) { return cost(setup, Fidelity::exact, asymptotic_products(setup)); },
       .obstacle =
           [](const Setup& setup) { return setup.rule.anneal ? idle_obstacle(setup) : annealing_obstacle(setup); }},
  };
}

}  // namespace sgdcast
