#include <fmt/format.h>

#include "ensemble/walls.hpp"
#include "grid/sampling.hpp"
#include "grid/scout.hpp"
#include "markov/sampled_passage.hpp"
#include "questions/grid.hpp"
#include "questions/simulation.hpp"
#include "questions/state_process.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_passage_runs = 50'000'000;
constexpr double pilot_steps = 1e5;
constexpr double past_end = 1.15;  // The density at a time is estimated from the arrivals on both sides of it.

// Refuses a target that is empty or holds the start.
double distance_to(const Condition& target, const Setup& setup) {
  if (target.motion) return inf;
  const Vector nearest =
      scout_target(target, density_problem(setup), Box(setup.model.dimension, {0, 1 + max_abs(setup.start.at)}),
                   target_bounds(setup.settings.grid));
  return distance_l1(nearest, setup.start.at) + std::sqrt(max_abs(setup.start.full_covariance().values));
}

// Whether an earlier method has found that many runs would still be going at the horizon, and that at most about one in
// a hundred would arrive between the last time and then.
bool is_futile(const Task& task, double horizon) {
  if (std::ranges::any_of(task.setup.settings.grid.walls, absorbs)) return false;
  const auto runs = static_cast<double>(task.setup.settings.simulation.runs);
  return std::ranges::any_of(task.result.groups, [&](const Group& group) {
    if (group.find("hit_probability") == nullptr || group.find("quantile") == nullptr) return false;
    const double never = 1 - group.at("hit_probability").values[0];
    const double later = group.at("survival").values.back() - never;
    const double tenth = group.at("quantile").values[0];
    return (tenth > 10 * horizon && tenth < inf) || (never * runs > 10 && later * runs < 0.1);
  });
}

void simulate_passage(const Task& task) {
  const Setup& setup = task.setup;
  const size_t d = setup.model.dimension;
  const bool counts = setup.model.counts_updates();
  const double end = setup.question.end();
  const Condition target = counts ? target_of(setup) : unfolded(target_of(setup), setup.settings.grid);
  const EnsembleOptions options = ensemble_options(task, setup.rule);
  StateRuns runs(setup, distance_to(target_of(setup), setup));
  const bool ends_early = setup.question.has_default_methods && !setup.settings.has_max_steps &&
                          is_futile(task, setup.settings.max_steps * runs.step());
  const auto max_steps = [&] {
    return std::min(setup.settings.max_steps, ends_early ? std::ceil(past_end * end / runs.step()) + 1 : inf);
  };
  runs.settle_step(
      end,
      [&](const StepPair& pair) {
        return bias_of_passages(pair, d, target, std::min(max_steps(), pilot_steps), options, task.observer);
      },
      task.observer);
  PassageTimes passages = runs.stably(end, [&] {
    const double horizon = max_steps() * runs.step();
    if (horizon < end) {
      throw InputError(
          setup.question.has_default_methods ? "question.methods" : "simulation.max_steps",
          fmt::format("runs would stop at t = {:.6g}, before the last time; raise simulation.max_steps", horizon));
    }
    return first_passages(*runs.process(setup.start, horizon), d, target, runs.step(), max_steps(), options,
                          task.observer);
  });
  if (ends_early) restate(task.result, "simulation.max_steps", Node::of(max_steps()));
  const size_t count = passages.times.size();
  for (size_t run = 0; !counts && run < count; ++run)
    passages.times[run] -= scattered(run, 0) * runs.step();  // It arrived somewhere within the step.
  const Vector& times = setup.question.times;
  std::pair both = sampled_law(passages.times, times, counts);
  add_sampled_splitting(both, passages.times, passages.labels, splitting_of(setup).targets.size(),
                        passages.unfinished > 0);
  auto& [law, error] = both;
  law.is_complete = passages.unfinished == 0;

  task.group.variables = passage_group(law, times, law).variables;
  task.set_times(times.size());
  for (const Variable& each : passage_group(error, times, law).variables) {
    if (!each.is_coordinate()) set_estimate(task.group, Variable(task.group.at(each.name)), each.values);
  }
  store_run_counts(task, count, static_cast<double>(passages.diverged) / count);
  if (!counts) task.group.set_scalar("time_step", "time step", runs.step());
  if (passages.unfinished == 0) return;
  task.warn("not_converged",
            fmt::format("{} of {} simulated runs had not arrived after {:.0f} steps, so what "
                        "depends on them, such as mean_time, is left out{}.",
                        passages.unfinished, count, max_steps(), ends_early ? "" : "; raise simulation.max_steps"));
}

}  // namespace

Method passage_simulation_row() {
  Method row = state_simulation_row(passage_question, simulate_passage, open_runs_cost);
  row.reads.push_back(read_max_steps);
  row.obstacle = [](const Setup& setup) {
    if (setup.settings.simulation.runs > max_passage_runs)
      return std::string("it keeps each run's time, and so takes up to 5e7 simulation.runs");
    const std::string reason = state_obstacle(setup);
    return reason.empty() ? runs_obstacle(setup) : reason;
  };
  return row;
}

}  // namespace sgdcast
