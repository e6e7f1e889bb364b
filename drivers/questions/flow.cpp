// Models whose averages obey ordinary differential equations.
#include <fmt/format.h>

#include "questions/method.hpp"

namespace sgdcast {
namespace {

void solve_curve(const Task& task) {
  const Setup& setup = task.setup;
  const auto flow = task.view(setup.model.flow, task.context());
  const Course course = flow->follow(setup.rule, setup.question.times, setup.settings.ode, task.observer);
  task.set_course(*setup.model.observables.make(task.context()), course);
  task.set_rates(setup.rule);
  task.remark(flow->review(setup.rule, course));
}

void solve_stability(const Task& task) {
  const auto rates = task.view(task.setup.model.fixed_points, task.context());
  Group& group = task.group;
  const double share = 1 - task.setup.rule.momentum->at(0);  // Momentum only divides the rate by this.
  group.set_scalar("max_rate", "largest rate at which the perfect student is stable", share * rates->max_rate);
  group.set_scalar("optimal_rate", "rate with the fastest final decay, without noise", share * rates->optimal_rate);
  group.set_scalar("decay_rate", "exponential rate of that decay", rates->decay_rate);
  if (rates->plateau_rate)
    group.set_scalar("plateau_rate", "rate with the fastest escape from the plateau", share * *rates->plateau_rate);
  if (!task.setup.has_rate) return;
  const double growth = rates->growth(task.setup.rule.rate->at(0) / share);
  group.set_scalar("time_constant", "time constant of the error's final decay at the given rate",
                   growth < 0 ? -1 / growth : inf);
  if (growth > 0)
    task.warn("unstable",
              fmt::format("The rate is above the limit {:.6g}; lower rule.learning_rate.", share * rates->max_rate));
}

}  // namespace

std::vector<Method> flow_methods() {
  return {
      {.question = &curve_question,
       .name = "order_parameters",
       .needs = {Need::flow, Need::continuous_time},
       .takes = unit_features | Features{Feature::scheduled_rate, Feature::momentum},
       .reads = {read_ode},
       .solve = solve_curve,
       .cost = [](const Setup& setup) { return Cost{setup.model.flow.work(setup.context()), "use fewer units"}; }},
      {.question = &stability_question,
       .name = "order_parameters",
       .needs = {Need::fixed_points},
       .takes = {Feature::momentum},
       .why = "the limits hold for one constant rate",
       .solve = solve_stability,
       .obstacle = [](const Setup& setup) { return setup.model.fixed_points.obstacle(setup.context()); }},
  };
}

}  // namespace sgdcast
