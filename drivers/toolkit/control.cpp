#include "toolkit/control.hpp"

#include <fmt/format.h>

#include "control/gradient.hpp"

namespace sgdcast {
namespace {

void check_window(ControlledSystem& system, View times) {
  check_times(times);
  const bool whole = !system.is_discrete() || std::ranges::all_of(times, [](double t) { return t == std::floor(t); });
  if (times.back() == 0 || !whole)
    throw InputError("the times must end above zero, and for a discrete system be whole");
  if (system.initial_state().empty()) throw InputError("the system's state is empty");
}

void check_request(ControlledSystem& system, View times, const ScheduleOptions& options) {
  check_window(system, times);
  const auto is_usable = [](const Control& c) {
    return c.typical > 0 && c.typical < inf && c.highest > c.lowest && (!c.approaches_one || c.highest < 1);
  };
  if (options.controls.empty() || !std::ranges::all_of(options.controls, is_usable)) {
    throw InputError(
        "each control needs a positive typical value and room between its bounds, and one that approaches one needs a "
        "bound below one");
  }
  if (options.takes_logarithms ? std::ranges::any_of(options.controls, [](const Control& c) { return c.lowest < 0; })
                               : system.is_discrete())
    throw InputError("a control that may be negative needs a search without logarithms, and that a continuous system");
  const size_t size = system.initial_state().size();
  if (std::ranges::any_of(options.budgets,
                          [&](const Budget& b) { return b.component >= size || !std::isfinite(b.limit); }))
    throw InputError("each budget needs a component of the state, and a finite limit");
  if (!options.breakpoints.empty()) check_times(options.breakpoints);
  for (const Knots& guess : options.guesses) {
    if (guess.times.empty() || guess.values.size() != guess.times.size() * options.controls.size())
      throw InputError("a guess needs one value for each knot and control");
  }
}

}  // namespace

std::optional<Warning> shortfall(const std::string& method, const OptimalSchedule& found, double replayed) {
  std::string text;
  if (found.overspent > 1e-6) {
    text = fmt::format("{} overspends a budget by {:.1g} of itself; it may be out of reach.", method, found.overspent);
  } else if (found.error_estimate == inf) {
    text = fmt::format(
        "The cost of {} falls in a way that its gradient misses, as at a jump that depends on the state or on a "
        "control; smooth the jump with tanh.",
        method);
  } else if (found.gap(replayed) > 1e-3) {
    text = fmt::format(
        "{} may be {:.1g} of its cost from the optimum. The best control may switch without end, be a spike or rest on "
        "a corner, or the state may be too unstable; bound the control, charge for its square, or shorten the window.",
        method, found.gap(replayed));
  }
  return text.empty() ? std::nullopt : std::optional<Warning>({"not_converged", text});
}

void store_knots(Group& group, const Knots& knots, const std::vector<Control>& controls) {
  for (size_t c = 0; c < controls.size(); ++c) {
    Variable schedule{"knot_" + controls[c].name, controls[c].name + " at the knot", {"knot"}};
    for (size_t k = c; k < knots.values.size(); k += controls.size()) schedule.values.push_back(knots.values[k]);
    group.set(std::move(schedule));
  }
}

std::optional<Warning> store_search(Group& group, const OptimalSchedule& found, const ScheduleOptions& options,
                                    double replayed) {
  group.set_coordinate("knot", "time of the knot", found.knots.times);
  group.set_index("control", "control", options.controls.size());
  group.set_index("index", "component of the dynamical state", found.multipliers.columns);
  Variable multiplier{
      "multiplier",
      options.takes_logarithms ? "Lagrange multiplier for the logarithm of the objective" : "Lagrange multiplier",
      {"t", "index"}};
  std::ranges::transform(found.multipliers.values, std::back_inserter(multiplier.values), or_inf);
  group.set(std::move(multiplier));
  group.set_scalar("optimality", "size of the projected gradient", found.optimality);
  if (!found.prices.empty()) {
    Variable prices{"price", "fall of the objective for a unit more of the budget", {"budget"}, found.prices};
    if (options.takes_logarithms) scale(prices.values, replayed);
    group.set_index("budget", "budget", prices.size());
    group.set(std::move(prices));
  }
  group.set_scalar("gradient_evaluations", "gradients that the search took", found.gradients);
  if (!options.takes_logarithms) {
    Variable switching{"switching", "derivative of the Hamiltonian by the control", {"t", "control"}};
    std::ranges::transform(found.switching.values, std::back_inserter(switching.values), or_inf);
    group.set(std::move(switching));
    group.set_scalar("error_estimate", "relative gap to the local optimum", found.gap(replayed));
    return shortfall(group.name, found, replayed);
  }
  group.set({"optimality_residual",
             "projected derivative of the Hamiltonian, relative to it",
             {"knot", "control"},
             found.residual});
  if (!found.has_converged) {
    return Warning{"not_converged",
                   "The search reached its work limit while still improving, so better schedules exist; shorten the "
                   "window, or use fewer controls."};
  }
  if (std::abs(std::log((replayed + options.floor + 1e-300) / found.objective)) < 0.1 || replayed < 100 * options.floor)
    return std::nullopt;
  return Warning{"not_converged",
                 fmt::format("The search predicted {:.4g} and the replay with tighter steps gives {:.4g}, so the "
                             "schedule may not be the best; bound the rate with question.max_rate.",
                             found.objective, replayed)};
}

Result optimise_schedule(ControlledSystem& system, View times, const ScheduleOptions& options,
                         const Observer& observer) {
  check_request(system, times, options);
  const OptimalSchedule found = find_schedule(system, times, options, observer);
  const ControlledPath path = replay(system, found.knots, times, options.breakpoints, {}, observer);
  Vector gradient(path.states.back().size());
  const double replayed = or_inf(system.objective(path.states.back(), gradient));

  Result result{{Group{"optimal"}}};
  Group& group = result.groups[0];
  group.set_coordinate("t", "time", {times.begin(), times.end()});
  group.set_scalar("objective", "objective at the last time", replayed);
  if (const auto warning = store_search(group, found, options, replayed)) result.warnings.push_back(*warning);
  Variable states{"state", "state", {"t", "index"}};
  for (const Vector& state : path.states) append(states.values, View(state).first(found.multipliers.columns));
  group.set(std::move(states));
  store_knots(group, found.knots, options.controls);
  return result;
}

Result schedule_gradient(ControlledSystem& system, const Knots& knots, double end, const OdeOptions& options,
                         const Observer& observer) {
  check_window(system, {&end, 1});
  check_times(knots.times);
  if (knots.values.empty() || knots.values.size() % knots.times.size() != 0 || !all_finite(knots.values))
    throw InputError("a schedule needs one finite value for each knot and control");
  const bool is_continuous = options.method == OdeMethod::cvode && !system.is_discrete();
  ScheduleGradient found = is_continuous ? cvodes_gradient(system, knots, end, options.relative)
                                         : swept_gradient(system, knots, end, options.relative, observer);
  Result result{{Group{"adjoint"}}};
  Group& group = result.groups[0];
  group.set_scalar("objective", "objective at the last time", found.objective);
  group.set_coordinate("knot", "time of the knot", knots.times);
  group.set_index("control", "control", knots.values.size() / knots.times.size());
  group.set(
      {"gradient", "derivative of the objective by the knot's value", {"knot", "control"}, std::move(found.gradient)});
  if (!is_continuous)
    group.set_scalar("error_estimate", "relative change of the gradient on the last halving", found.error);
  if (found.objective == inf) result.warnings.push_back({"unstable", "The state leaves every bound; end earlier."});
  if (found.error > options.relative)
    result.warnings.push_back(
        {"not_converged",
         "The gradient still changes with the steps; put a knot at each jump in time, or use CVODES."});
  return result;
}

double check_derivatives(ControlledSystem& system, double time, View state, View controls) {
  const size_t n = state.size();
  Vector point(state.begin(), state.end());
  append(point, controls);
  Vector costate(n);
  for (size_t i = 0; i < n; ++i) costate[i] = std::cos(1.0 + 2.4 * i);
  Vector exact(point.size());
  system.pull_back(time, state, controls, costate, Span(exact).first(n), Span(exact).subspan(n));
  Vector rate(n);
  double worst = 0;
  for (size_t i = 0; i < point.size(); ++i) {
    const double step = 1e-5 * (std::abs(point[i]) + 1e-2 * max_abs(i < n ? state : controls) + 1e-6);
    double slope = 0;
    for (const double side : {-1.0, 1.0}) {
      Vector moved = point;
      moved[i] += side * step;
      system.rhs(time, View(moved).first(n), View(moved).subspan(n), rate);
      slope += side * dot(costate, rate) / (2 * step);
    }
    worst = std::max(worst, or_inf(std::abs(slope - exact[i])));
  }
  return worst / (max_abs(exact) + 1e-300);
}

}  // namespace sgdcast
