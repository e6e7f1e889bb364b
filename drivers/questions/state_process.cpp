#include "questions/state_process.hpp"

#include <fmt/format.h>

#include "diffusion/time_scales.hpp"
#include "ensemble/first_passage.hpp"
#include "formula/condition.hpp"
#include "grid/scout.hpp"
#include "questions/grid.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

Vector nearest_in_target(const Setup& setup) {
  const size_t d = setup.model.dimension;
  return scout_target(condition_of(setup.question.target, d), density_problem(setup),
                      Box(d, {0, 1 + max_abs(setup.start.at)}), setup.settings.grid.bounds);
}

double distance_to_target(const Setup& setup) {
  return distance_l1(nearest_in_target(setup), setup.start.at) +
         std::sqrt(max_abs(setup.start.full_covariance().values));
}

Cost runs_cost(const Setup& setup, double least_steps, double usual_steps) {
  const auto work = [&](double steps) {
    Context context = setup.context();
    context.end = steps;
    return std::max<double>(setup.settings.simulation.runs, Random::lanes) * setup.model.runs.work(context);
  };
  return {work(least_steps), "lower simulation.runs or the last time", work(usual_steps)};
}

Vector estimate_density(const Vector& sorted, View times, bool discrete, Vector& error) {
  const double runs = sorted.size();
  const size_t arrived = std::ranges::lower_bound(sorted, inf) - sorted.begin();
  const double spread = arrived < 4 ? 0 : sorted[3 * arrived / 4] - sorted[arrived / 4];
  Vector density;
  for (const double time : times) {  // A window about each time, narrow where the density rises from zero.
    const double reach = std::min(0.5 * spread / std::cbrt(arrived + 1.0), 0.15 * time);
    const double half = discrete ? std::floor(reach) + 0.5 : reach;
    const double share =
        (std::ranges::upper_bound(sorted, time + half) - std::ranges::upper_bound(sorted, time - half)) / runs;
    density.push_back(half > 0 ? share / (2 * half) : 0);
    error.push_back(half > 0 ? std::sqrt(share * (1 - share) / runs) / (2 * half) : 0);
  }
  return density;
}

}  // namespace

StateProcess state_process(const Setup& setup, bool to_target) {
  StateProcess state{.times = setup.question.times};
  const bool settles = state.times.empty();
  const bool counts = setup.model.counts_updates();
  const Lineariser at = settles || !counts ? diffusion_view(setup, DiffusionForm::variance)->linearise : Lineariser();
  const LocalRates rates =
      at ? local_rates(at, setup.question.end() / 2, setup.start.at, setup.settings.grid) : LocalRates();
  const double momentum = setup.rule.momentum_kind == Momentum::scalar ? std::abs(setup.rule.momentum->at(1)) : 0;
  double end = settles ? 30 / rates.slowest + (counts ? 60 / (1 - momentum) : 0) : setup.question.end();
  if (!counts) {
    const double outside =
        outside_rate(at, setup.question.end(), setup.start.at, to_target ? distance_to_target(setup) : inf);
    const double natural = std::min(end > 0 ? end / 500 : inf, 0.02 / std::max(rates.fastest, outside));
    state.step = setup.settings.time_step.value_or(natural < inf ? natural : 1e-3);
  }
  if (settles) {
    end = 2 * state.step * std::ceil(std::min(setup.settings.max_steps, end / state.step) / 2);
    state.times = {end / 2, end};
  }
  Start start = setup.start;
  if (settles && !counts) start.at = density_problem(setup).start;
  const Context context{setup.rule,
                        start,
                        to_target ? setup.settings.max_steps * state.step : end,
                        {.step = state.step},
                        &setup.settings.grid};
  state.process = setup.model.runs.make(context);
  return state;
}

Cost timed_runs_cost(const Setup& setup) {
  const double steps = setup.question.end() / (setup.model.counts_updates() ? 1 : state_process(setup).step);
  return runs_cost(setup, steps, steps);
}

Cost open_runs_cost(const Setup& setup) { return runs_cost(setup, 100, std::min(setup.settings.max_steps, 1e6)); }

void simulate_passage(const Task& task) {
  const Setup& setup = task.setup;
  const size_t d = setup.model.dimension;
  const Condition target = condition_of(setup.question.target, d);
  nearest_in_target(setup);  // Refuses a target that is empty or holds the start.
  const StateProcess state = state_process(setup, true);
  const double horizon = setup.settings.max_steps * state.step;
  if (horizon < setup.question.end())
    throw InputError("simulation.max_steps",
                     fmt::format("runs would stop at t = {:.6g}, before the last time; raise it", horizon));
  PassageTimes passages = first_passages(*state.process, d, target, state.step, setup.settings.max_steps,
                                         ensemble_options(task, setup.rule), task.observer);
  Vector& times = passages.times;
  for (double& time : times) time -= setup.model.counts_updates() ? 0 : state.step / 2;  // It arrived within the step.
  std::ranges::sort(times);
  const double runs = times.size();
  const auto binomial_error = [&](double p) { return std::sqrt(p * (1 - p) / runs); };
  const auto ranked = [&](double level) {
    return times[std::clamp<size_t>(ceil_size(std::max(0.0, level * runs - 1e-9)), 1, times.size()) - 1];
  };

  PassageLaw law;
  PassageLaw error;
  for (const double time : state.times) {
    law.survival.push_back((times.end() - std::ranges::upper_bound(times, time * (1 + 1e-12))) / runs);
    error.survival.push_back(binomial_error(law.survival.back()));
  }
  law.density = estimate_density(times, state.times, setup.model.counts_updates(), error.density);
  law.hit_probability = (std::ranges::lower_bound(times, inf) - times.begin()) / runs;
  error.hit_probability = binomial_error(law.hit_probability);
  for (size_t k = 0; k < quantile_levels.size(); ++k) {
    const double level = quantile_levels[k];
    law.quantiles[k] = ranked(level);
    error.quantiles[k] =
        or_inf((ranked(level + 2 * binomial_error(level)) - ranked(level - 2 * binomial_error(level))) / 4);
  }
  law.mean_time = sum(times) / runs;
  for (double& time : times) time -= law.mean_time;
  error.mean_time = or_inf(norm(times) / std::sqrt(runs * (runs - 1)));

  task.group.variables = passage_group(law, state.times).variables;
  task.set_times(state.times.size());
  for (const Variable& each : passage_group(error, state.times).variables) {
    if (!each.is_coordinate()) set_estimate(task.group, Variable(task.group.at(each.name)), each.values);
  }
  store_run_counts(task, times.size(), passages.diverged / runs);
  if (!setup.model.counts_updates()) task.group.set_scalar("time_step", "time step", state.step);
  if (passages.unfinished == 0) return;
  task.warn("not_converged", fmt::format("{} of {} simulated runs had not arrived after {:.0f} steps, so their "
                                         "mean_time is inf; raise simulation.max_steps.",
                                         passages.unfinished, times.size(), setup.settings.max_steps));
}

}  // namespace sgdcast
