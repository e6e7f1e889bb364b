#include "questions/state_process.hpp"

#include <fmt/format.h>

#include "diffusion/time_scales.hpp"
#include "ensemble/histogram.hpp"
#include "questions/grid.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

Cost steps_cost(const Setup& setup, double steps) {
  Context context = setup.context();
  context.end = steps;
  return {std::max<double>(setup.settings.simulation.runs, Random::lanes) * setup.model.runs.work(context),
          "lower simulation.runs or the last time"};
}

}  // namespace

StateRuns::StateRuns(const Setup& setup, double distance) : setup_(setup), start_(setup.start) {
  const bool settles = setup.question.kind->settles;
  const bool counts = setup.model.counts_updates();
  if (counts && !settles) return;
  if (!counts && settles) start_.at = density_problem(setup).start;
  view_ = diffusion_view(setup, DiffusionForm::variance);
  const LocalRates rates = local_rates(view_->linearise, setup.question.end() / 2, start_.at, setup.settings.grid);
  const double momentum = setup.rule.momentum_kind == Momentum::scalar ? std::abs(setup.rule.momentum->at(1)) : 0;
  relaxation_time_ = 30 / rates.slowest + (counts ? 60 / (1 - momentum) : 0);
  if (counts) return;
  const double end = settles ? relaxation_time_ : setup.question.end();
  const double outside = outside_rate(*view_->equation, setup.question.end(), start_.at, distance);
  const double natural = std::min(end > 0 ? end / 500 : inf, 0.02 / std::max(rates.fastest, outside));
  step_ = first_step_ = setup.settings.time_step.value_or(natural < inf ? natural : 1e-3);
}

std::shared_ptr<const StochasticProcess> StateRuns::process(const Start& start, double end, Stepping stepping) const {
  return setup_.model.runs.make({setup_.rule, start, end, {.stepping = stepping}, &setup_.settings.grid});
}

Cost StateRuns::cost(double steps) const { return steps_cost(setup_, steps); }

void StateRuns::shorten(double step, double end) {
  const double patience = (setup_.question.has_default_methods ? 1 : 10) * patience_beside_grids * cheap_work;
  if (!(cost(end / step).operations <= std::max(patience, 8 * cost(end / first_step_).operations))) {
    throw SolverError(
        fmt::format("the time step must be below {:.2g} for the bias to be below the standard error, and "
                    "that would take too long; lower simulation.runs, or give simulation.time_step",
                    std::min(step_, 2 * step)));
  }
  step_ = step;
}

void StateRuns::settle_step(double end, const std::function<double(const StepPair&)>& bias, const Observer& observer) {
  if (setup_.model.counts_updates() || setup_.settings.time_step || end == 0) return;
  Box visited = stably(end, [&] {
    const Vector times{end / 64, end / 16, end / 4, end / 2, end};
    return Pilot(*process(start_, end), times, start_.at.size(), 0, observer).box;
  });
  for (size_t i = 0; i < visited.size(); ++i) {
    visited[i] = {std::min(visited[i][0], start_.at[i]), std::max(visited[i][1], start_.at[i])};
    if (setup_.settings.grid.walls.empty()) continue;
    for (double& side : visited[i])
      side = std::clamp(side, setup_.settings.grid.bounds[i][0], setup_.settings.grid.bounds[i][1]);
  }
  if (const double resolving = resolving_step(*view_->equation, visited, end); resolving < step_)
    shorten(resolving, end);
  // A bias that has shown may well fall only as the root of the step, and is then twice what the pilot says.
  for (double allowed = 1;; allowed = 0.5) {
    const double errors = stably(end, [&] {
      const double coarse = StepPair::ratio * step_;
      return bias({process(start_, end, {coarse, 1, StepPair::ratio}), process(start_, end, {coarse, StepPair::ratio}),
                   process(start_, end), step_});
    });
    if (errors <= allowed) return;
    shorten(step_ / (errors > 4 * allowed ? 4 : 2), end);
  }
}

Cost open_runs_cost(const Setup& setup) {
  Cost cost = steps_cost(setup, 100);
  cost.usual = steps_cost(setup, std::min(setup.settings.max_steps, 1e6)).operations / patience_beside_grids;
  return cost;
}

Method state_simulation_row(const QuestionKind& question, void (*solve)(const Task&), Cost (*cost)(const Setup&)) {
  const auto obstacle = [](const Setup& setup) {
    const std::string reason = state_obstacle(setup);
    return reason.empty() ? runs_obstacle(setup) : reason;
  };
  return asked(question, {.name = "simulation",
                          .needs = {Need::runs, Need::diffusion},
                          .takes = chain_features | Features{Feature::timed_model},
                          .reads = {read_runs},
                          .solve = solve,
                          .by_default = Default::if_cheap,
                          .cost = cost,
                          .obstacle = obstacle,
                          .is_sampled = true});
}

}  // namespace sgdcast
