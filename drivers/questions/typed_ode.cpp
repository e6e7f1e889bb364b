// The curve and the schedules of typed ordinary differential equations.
#include "typed/typed_ode.hpp"

#include <fmt/format.h>

#include "questions/method.hpp"
#include "toolkit/control.hpp"
#include "typed/corners.hpp"

namespace sgdcast {
namespace {

constexpr double most_stored_values = 3e7;

// Returns the last state.
Vector store_path(const Task& task, TypedSystem& system, const Knots& knots) {
  const TypedOde& equations = *task.setup.model.equations;
  const Vector& times = task.setup.question.times;
  TypedSystem::Path path = system.follow(knots, times, task.setup.settings.ode, task.observer);
  task.set_times(times.size());
  size_t first = 0;
  for (const TypedOde::Named& each : equations.reported()) {
    const size_t count = each.is_indexed ? equations.copies : 1;
    Variable variable{each.name, each.name, {"t"}};
    if (each.is_indexed) {
      task.group.set_index("i", "copy", count);
      variable.dimensions.emplace_back("i");
    }
    for (const Vector& row : path.rows) append(variable.values, View(row).subspan(first, count));
    if (std::ranges::any_of(variable.values, [](double x) { return std::isnan(x); })) {
      task.remark({{"", fmt::format("{} is not defined at every time, and is stored as inf there.", each.name)}});
      std::ranges::transform(variable.values, variable.values.begin(), or_inf);
    }
    task.group.set(std::move(variable));
    first += count;
  }
  if (!all_finite(path.last))
    task.warn("unstable", "The solution leaves every bound, and is inf from then on; end earlier, or check the signs.");
  return std::move(path.last);
}

void solve_curve(const Task& task) {
  const Setup& setup = task.setup;
  const TypedOde& equations = *setup.model.equations;
  TypedSystem system(equations, setup.start.at, setup.question.end());
  Vector rate(setup.start.at.size());
  system.rhs(1e-9 * setup.question.end(), setup.start.at, {}, rate);
  if (!all_finite(rate))
    throw InputError("model.derivative", "it is not finite at the start; correct it, or move start.at");
  store_path(task, system, {});
}

// Stores the replay, and returns its objective.
double store_schedule(const Task& task, TypedSystem& system, const ScheduleOptions& options,
                      const OptimalSchedule& found) {
  const Vector last = store_path(task, system, found.knots);
  Vector unused(last.size());
  const double objective = all_finite(last) ? or_inf(system.objective(last, unused)) : inf;
  task.group.set_scalar("objective", "whole cost", objective);
  if (options.budgets.empty()) return objective;
  Variable spent{"spent", "integral that the budget limits", {"budget"}};
  for (const Budget& budget : options.budgets) spent.values.push_back(last[budget.component]);
  if (found.overspent > 1e-4 && all_finite(last)) {
    const auto excess = [&](size_t j) {
      const double over = (spent.values[j] - options.budgets[j].limit) /
                          (std::abs(options.budgets[j].limit) + std::abs(spent.values[j]) / 1e3 + 1e-6);
      return options.budgets[j].is_exact ? std::abs(over) : over;
    };
    size_t worst = 0;
    for (size_t j = 1; j < spent.size(); ++j) worst = excess(j) > excess(worst) ? j : worst;
    const bool is_constant = found.knots.times.size() == 1;
    const std::string text = fmt::format(
        "the budgets cannot be met{}: the nearest that was found spends {:.6g} of budget {}, whose limit is {:.6g}; "
        "change the limit, or widen the controls' bounds",
        is_constant ? " by constant controls" : "", spent.values[worst], worst + 1, options.budgets[worst].limit);
    if (is_constant && task.setup.question.methods.size() > 1) throw SolverError(text);
    throw InputError("question.budgets", text);
  }
  task.group.set_index("budget", "budget", spent.size());
  task.group.set(std::move(spent));
  return objective;
}

void solve_optimal(const Task& task) {
  const Setup& setup = task.setup;
  const TypedOde& equations = *setup.model.equations;
  TypedSystem system(equations, setup.start.at, setup.question.end());
  const ScheduleOptions options = system.options();
  std::optional<OptimalSchedule> by_parts =
      schedule_by_parts(equations, setup.start.at, setup.question.times, task.observer);
  OptimalSchedule found =
      by_parts ? std::move(*by_parts)
               : find_schedule(system, setup.question.times, options, task.observer, false, system.may_jump());
  Matrix multipliers(0, std::min(equations.size(), found.multipliers.columns));  // Without those of the integrals.
  for (; multipliers.rows < found.multipliers.rows; ++multipliers.rows)
    append(multipliers.values, found.multipliers.row(multipliers.rows).first(multipliers.columns));
  found.multipliers = std::move(multipliers);
  const double objective = store_schedule(task, system, options, found);
  if (const auto warning = store_search(task.group, found, options, objective)) task.warn(warning->code, warning->text);
  store_knots(task.group, found.knots, options.controls);
}

void solve_constant(const Task& task) {
  const Setup& setup = task.setup;
  TypedSystem system(*setup.model.equations, setup.start.at, setup.question.end());
  const ScheduleOptions options = system.options();
  const OptimalSchedule found = find_constants(system, setup.question.end(), options, task.observer);
  const double objective = store_schedule(task, system, options, found);
  if (const auto warning = shortfall(task.group.name, found, objective)) task.warn(warning->code, warning->text);
}

std::string storage_obstacle(const Setup& setup) {
  const TypedOde& equations = *setup.model.equations;
  double row = equations.open.empty() ? 0 : std::min(equations.size(), Sweep::widest_record);
  for (const TypedOde::Named& each : equations.reported()) row += each.is_indexed ? equations.copies : 1;
  if (row * setup.question.times.size() <= most_stored_values) return "";
  return fmt::format("it stores up to {:.0e} values; ask for fewer times", most_stored_values);
}

std::string constant_obstacle(const Setup& setup) {
  const TypedOde& equations = *setup.model.equations;
  const size_t equalities = std::ranges::count(equations.budgets, true, &TypedOde::Limit::is_exact);
  return equalities > equations.open.size() ? "there are more exact budgets than controls" : storage_obstacle(setup);
}

Method row(const QuestionKind& question, std::string_view name, void (*solve)(const Task&),
           std::string (*obstacle)(const Setup&)) {
  return {.question = &question,
          .name = name,
          .needs = {Need::equations},
          .reads = {read_ode},
          .solve = solve,
          .by_default = Default::always,
          .obstacle = obstacle};
}

}  // namespace

std::vector<Method> typed_ode_methods() {
  return {row(curve_question, "exact", solve_curve, storage_obstacle),
          row(schedule_question, "optimal", solve_optimal, storage_obstacle),
          row(schedule_question, "constant", solve_constant, constant_obstacle)};
}

}  // namespace sgdcast
