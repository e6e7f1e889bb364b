#include "questions/state_process.hpp"

#include <fmt/format.h>

#include "descent/descent.hpp"
#include "diffusion/diffusion.hpp"
#include "ensemble/first_passage.hpp"
#include "formula/condition.hpp"
#include "grid/scout.hpp"
#include "questions/grid.hpp"
#include "questions/simulation.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

// The fastest and the slowest rate at which the drift acts, about the start and at the nearest minimum; also that at
// which the noise crosses the walls.
std::pair<double, double> local_rates(const Setup& setup) {
  const auto view = diffusion_view(setup, DiffusionForm::variance);
  const auto* typed = setup.model_as<FormulaDiffusion>();
  const Lineariser at = [&](double time, View state) {
    return typed != nullptr ? typed->linearise(time, state)
                            : dynamic_cast<const UpdateDiffusion&>(*view).linearise(time, state);
  };
  const size_t d = view->dimension();
  std::vector<Vector> places{setup.start.at};
  const double time = setup.question.end() / 2;
  const auto minimum = gaussian_equilibrium([&](double, View state) { return at(time, state); }, places[0], {});
  if (minimum) places.push_back(minimum->mean);
  double fastest = 0;
  double slowest = 0;
  for (const Vector& place : places) {
    const Linearisation local = at(time, place);
    if (!all_finite(local.jacobian.values)) continue;
    slowest = inf;
    for (const std::complex<double> value : eigenvalues(local.jacobian)) {
      fastest = std::max(fastest, std::abs(value));
      slowest = std::min(slowest, std::abs(value.real()));
    }
    for (size_t i = 0; i < d && !setup.settings.grid.walls.empty(); ++i) {
      const double width = setup.settings.grid.bounds[i][1] - setup.settings.grid.bounds[i][0];
      fastest = std::max(fastest, 10 * (local.noise(i, i) / square(width) + std::abs(local.drift[i]) / width));
      slowest = std::max(slowest, 2 * local.noise(i, i) / square(width));
    }
  }
  return {fastest, slowest};
}

Vector nearest_in_target(const Setup& setup) {
  const size_t d = setup.model->dimension();
  return scout_target(condition_of(setup.question.target, d), density_problem(setup),
                      Box(d, {0, 1 + max_abs(setup.start.at)}), setup.settings.grid.bounds);
}

// Further rates that a diffusion's time step must resolve: of its coefficients in time, and of the way to the target.
double outside_rate(const Setup& setup) {
  const auto& model = *setup.model_as<FormulaDiffusion>();
  const double end = setup.question.end();
  Vector size(2);
  Vector slope(2);
  for (int k = 0; k < 200; ++k) {
    const Linearisation now = model.linearise(end * (k + 0.382) / 200, setup.start.at);
    const Linearisation later = model.linearise(end * ((k + 0.382) / 200 + 1e-8), setup.start.at);
    size = {std::max(size[0], max_abs(now.drift)), std::max(size[1], max_abs(now.noise.values))};
    slope = {std::max(slope[0], distance_l1(now.drift, later.drift)),
             std::max(slope[1], distance_l1(now.noise.values, later.noise.values))};
  }
  double rate = 0;
  for (size_t k = 0; k < 2; ++k)
    rate = slope[k] > 0 && size[k] < inf ? std::max(rate, 0.1 * slope[k] / (1e-8 * end * size[k])) : rate;
  if (setup.question.kind != "passage") return rate;
  const double distance =
      distance_l1(nearest_in_target(setup), setup.start.at) + std::sqrt(max_abs(setup.start.full_covariance().values));
  return std::max(rate, 2 * (size[0] / distance + size[1] / square(distance)));
}

double state_work(const Setup& setup, double steps) {
  const auto* model = setup.model_as<LearningModel>();
  const double runs = std::max<double>(setup.settings.simulation.runs, Random::lanes);
  return runs *
         (model != nullptr ? descent_cost(*model, setup.rule, steps) : steps * 60 * square(setup.model->dimension()));
}

double planned_steps(const Setup& setup) {
  if (setup.question.kind == "passage" || setup.question.kind == "equilibrium")
    return std::min(setup.settings.max_steps, 1e6);
  if (setup.counts_updates) return setup.question.end();
  return setup.question.end() / state_process(setup).step;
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

StateProcess state_process(const Setup& setup) {
  StateProcess state{.times = setup.question.times};
  const bool settles = state.times.empty();
  const auto [fastest, slowest] = settles || !setup.counts_updates ? local_rates(setup) : std::pair(0.0, 0.0);
  const double momentum = setup.rule.momentum_kind == Momentum::scalar ? std::abs(setup.rule.momentum->at(1)) : 0;
  double end = settles ? 30 / slowest + (setup.counts_updates ? 60 / (1 - momentum) : 0) : setup.question.end();
  if (!setup.counts_updates) {
    const double natural = std::min(end > 0 ? end / 500 : inf, 0.02 / std::max(fastest, outside_rate(setup)));
    state.step = setup.settings.time_step.value_or(natural < inf ? natural : 1e-3);
  }
  if (settles) {
    end = 2 * state.step * std::ceil(std::min(setup.settings.max_steps, end / state.step) / 2);
    state.times = {end / 2, end};
  }
  if (setup.counts_updates) {
    state.process =
        descent_process(std::dynamic_pointer_cast<const LearningModel>(setup.model), setup.rule, setup.start);
  } else {
    Start start = setup.start;
    if (settles) start.at = density_problem(setup).start;
    state.process =
        diffusion_process(std::dynamic_pointer_cast<const FormulaDiffusion>(setup.model), start, setup.settings.grid,
                          state.step, setup.question.kind == "passage" ? setup.settings.max_steps * state.step : end);
  }
  return state;
}

std::string state_simulation_obstacle(const Setup& setup) {
  if (std::string reason = setup.question.kind == "curve" ? "" : state_obstacle(setup); !reason.empty()) return reason;
  if (setup.rule.conjugate_gradient) return "conjugate gradient needs a least_squares model or a whole network";
  const bool ends_itself = setup.question.kind == "passage" || setup.question.kind == "equilibrium";
  return work_obstacle(state_work(setup, ends_itself ? 100 : planned_steps(setup)),
                       "lower simulation.runs or the last time");
}

bool state_simulation_is_cheap(const Setup& setup) {
  return state_work(setup, planned_steps(setup)) < (setup.question.kind == "curve" ? 1 : 10) * cheap_work;
}

void simulate_passage(const Task& task) {
  const Setup& setup = task.setup;
  const size_t d = setup.model->dimension();
  const Condition target = condition_of(setup.question.target, d);
  nearest_in_target(setup);  // Refuses a target that is empty or holds the start.
  const StateProcess state = state_process(setup);
  const double horizon = setup.settings.max_steps * state.step;
  if (horizon < setup.question.end())
    throw InputError("simulation.max_steps",
                     fmt::format("runs would stop at t = {:.6g}, before the last time; raise it", horizon));
  PassageTimes passages = first_passages(*state.process, d, target, state.step, setup.settings.max_steps,
                                         ensemble_options(task, setup.rule), task.observer);
  Vector& times = passages.times;
  for (double& time : times) time -= setup.counts_updates ? 0 : state.step / 2;  // It arrived within the step.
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
  law.density = estimate_density(times, state.times, setup.counts_updates, error.density);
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
  if (!setup.counts_updates) task.group.set_scalar("time_step", "time step", state.step);
  if (passages.unfinished == 0) return;
  task.warn("not_converged", fmt::format("{} of {} simulated runs had not arrived after {:.0f} steps, so their "
                                         "mean_time is inf; raise simulation.max_steps.",
                                         passages.unfinished, times.size(), setup.settings.max_steps));
}

}  // namespace sgdcast
