#include <fmt/format.h>

#include "least_squares/data_noise.hpp"
#include "least_squares/least_squares.hpp"
#include "linear/stability.hpp"
#include "questions/linear.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

constexpr const char* mean_square_name = "mean squared weight error";
constexpr const char* excess_loss_name = "excess loss";
constexpr const char* mean_name = "mean weights";

// The count of products for the curve; a limit on the rate takes some more.
double curve_products(const Setup& setup) {
  const double end = setup.question.end();
  return 30 + (can_leap(setup.rule) ? std::min(end, 4 * power_products(end)) : end);
}

void warn_if_unstable(const Task& task, const LinearProblem& problem, const LinearCurve& curve) {
  const Rule& rule = problem.rule;
  const bool holds_rate = !rule.anneal || rule.momentum_kind == Momentum::adaptive;
  if (holds_rate && rule.has_constant_schedules()) {
    const LinearStability stability(*problem.noise, SteadyRule::of(rule));
    if (!stability.is_stable(rule.rate->at(1))) {
      const bool own = task.group.name == "gaussian" || task.group.name == "diagonal";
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
  const LinearProblem problem = linear_problem(task.setup, fidelity, products);
  const LinearCurve curve = solve(problem);
  store_linear_curve(task, curve);
  task.set_rates(problem.rule);
  if (curve.size() == task.setup.question.times.size()) warn_if_unstable(task, problem, curve);
}

template <Fidelity Use>
void solve_recursion(const Task& task) {
  predict(task, Use, curve_products(task.setup),
          [&](const LinearProblem& problem) { return exact_curve(problem, task.setup.question.times, task.observer); });
}

template <bool SmallNoise>
void solve_integrated(const Task& task) {
  const Settings& settings = task.setup.settings;
  const Closure closure = !SmallNoise               ? Closure::exact
                          : settings.poisson_timing ? Closure::second_moment
                                                    : Closure::variance;
  predict(task, Fidelity::exact, 5000, [&](const LinearProblem& problem) {
    return integrated_curve(problem, closure, task.setup.question.times, settings.ode, task.observer);
  });
}

void solve_asymptotic(const Task& task) {
  predict(task, Fidelity::exact, 100 + task.setup.rule.anneal->after, [&](const LinearProblem& problem) {
    return asymptotic_curve(problem, task.setup.question.times, task.observer);
  });
}

std::string obstacle(const Setup& setup, Fidelity fidelity, double products) {
  const std::string reason = recursion_obstacle(setup);
  return reason.empty()
             ? work_obstacle(recursion_work(setup, fidelity, products), "lower the last time or the dimension")
             : reason;
}

template <Fidelity Use>
std::string recursion_curve_obstacle(const Setup& setup) {
  return obstacle(setup, Use, curve_products(setup));
}

std::string integrated_obstacle(const Setup& setup) { return obstacle(setup, Fidelity::exact, 5000); }

std::string asymptotic_obstacle(const Setup& setup) {
  const std::string reason = annealing_obstacle(setup.rule);
  return reason.empty() ? obstacle(setup, Fidelity::exact, 100 + setup.rule.anneal->after) : reason;
}

bool gaussian_by_default(const Setup& setup) { return model_is<LeastSquares>(setup); }

}  // namespace

std::string recursion_obstacle(const Setup& setup) {
  const Rule& rule = setup.rule;
  if (rule.conjugate_gradient) return "conjugate gradient has no moment recursion";
  if (rule.cap) return "no exact recursion exists for capped momentum";
  if (rule.order != RowOrder::random)
    return "no exact recursion exists unless rows are drawn independently (order = \"random\")";
  if (rule.anneals_by_drift()) return "no exact recursion exists when each run anneals at a time of its own";
  return "";
}

std::string annealing_obstacle(const Rule& rule) {
  if (!rule.anneal) return "it describes annealing; set rule.anneal";
  return rule.has_constant_schedules() && !rule.average_after
             ? ""
             : "it needs a constant learning_rate, momentum and batch_size, and no averaging";
}

double recursion_work(const Setup& setup, Fidelity fidelity, double products) {
  const auto& model = *setup.model_as<LinearModel>();
  const double modes = model.eigenvalues().size();
  const double per_entry = setup.rule.has_momentum() ? 50 : 15;
  if (model.rows() == 0 || fidelity == Fidelity::gaussian) return products * (per_entry * modes + 300);
  if (fidelity == Fidelity::diagonal) return (model.rows() + products) * 2 * square(modes + 10);
  return data_noise_cost(model.rows(), model.eigenvalues().size(), products) +
         products * per_entry * square(modes + 10);
}

LinearProblem linear_problem(const Setup& setup, Fidelity fidelity, double products) {
  const auto& model = *setup.model_as<LinearModel>();
  const auto noise = model.noise(fidelity, products);
  return {noise, setup.rule, model.mode_start(setup.start, *noise)};
}

void store_linear_curve(const Task& task, const LinearCurve& curve) {
  const auto& model = *task.setup.model_as<LinearModel>();
  const bool keeps_mean = model.dimension() <= max_stored_components;
  const Vector optimum = keeps_mean ? model.optimum(task.setup.start) : Vector();
  Variable mean_square{"mean_square", mean_square_name, {"t"}};
  Variable excess_loss{"excess_loss", excess_loss_name, {"t"}};
  Variable mean{"mean", mean_name, {"t", "component"}};
  for (const LinearMeasures& measures : curve) {
    mean_square.values.push_back(measures.mean_square);
    excess_loss.values.push_back(measures.excess_loss);
    if (!keeps_mean) continue;
    const Vector error = model.from_modes(measures.mean);
    for (size_t i = 0; i < error.size(); ++i) mean.values.push_back(or_inf(optimum[i] + error[i]));
  }
  task.set_times(curve.size());
  task.group.set(std::move(excess_loss));
  task.group.set(std::move(mean_square));
  if (!keeps_mean) return;
  task.group.set_index("component", "component", model.dimension());
  task.group.set(std::move(mean));
}

void simulate_linear(const Task& task, const Rule& rule) {
  const auto& model = *task.setup.model_as<LinearModel>();
  const Measurement measurement = model.measurement(task.setup.start);
  std::vector<Quantity> quantities{{"excess_loss", excess_loss_name, {}, 1}, {"mean_square", mean_square_name, {}, 0}};
  if (measurement.count > 2) {
    task.group.set_index("component", "component", model.dimension());
    quantities.push_back({"mean", mean_name, {"component"}, 2, model.dimension()});
  }
  simulate_descent(task, rule, measurement, quantities);
}

std::vector<Method> linear_curve_methods() {
  constexpr auto linear = model_is<LinearModel>;
  return {
      {"curve", "exact", linear, recursion_curve_obstacle<Fidelity::exact>, solve_recursion<Fidelity::exact>},
      {"curve", "diagonal", model_is<LeastSquares>, recursion_curve_obstacle<Fidelity::diagonal>,
       solve_recursion<Fidelity::diagonal>},
      {"curve", "gaussian", linear, recursion_curve_obstacle<Fidelity::gaussian>, solve_recursion<Fidelity::gaussian>,
       gaussian_by_default},
      {"curve", "continuous", linear, integrated_obstacle, solve_integrated<false>},
      {"curve", "small_noise", linear, integrated_obstacle, solve_integrated<true>},
      {"curve", "asymptotic", linear, asymptotic_obstacle, solve_asymptotic},
      {"curve", "simulation", linear, descent_obstacle,
       [](const Task& task) { simulate_linear(task, task.setup.rule); }, descent_is_cheap},
  };
}

}  // namespace sgdcast
