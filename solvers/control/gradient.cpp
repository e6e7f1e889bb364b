#include "control/gradient.hpp"

#include "control/sweep.hpp"

namespace sgdcast {

ScheduleGradient swept_gradient(ControlledSystem& system, const Knots& knots, double end, double tolerance,
                                const Observer& observer) {
  constexpr size_t first_steps = 64;
  constexpr size_t most_steps = size_t{1} << 19U;
  const auto objective = [&](View state, Span gradient) { return system.objective(state, gradient); };
  ScheduleGradient found;
  double fineness = system.is_discrete() ? 0 : 1;
  for (size_t steps = first_steps;; fineness /= 2) {
    // The fastest rate says nothing of forcing, so the steps are halved by stops too.
    Vector stops;
    for (size_t k = 1; k < steps && !system.is_discrete(); ++k) stops.push_back(end * k / steps);
    Sweep sweep(system, objective, knots, end, stops, {fineness}, observer);
    Vector gradient(knots.values.size());
    const double value = sweep.evaluate(knots.values, gradient);
    if (value == inf) return {inf, Vector(gradient.size(), inf)};
    if (system.is_discrete()) return {value, gradient};
    double error = inf;
    if (!found.gradient.empty()) {
      const auto relative = [](double change, double size) { return change == 0 ? 0 : change / size; };
      add_scaled(found.gradient, -1, gradient);
      error = std::max(
          relative(max_abs(found.gradient), max_abs(gradient)),
          relative(std::abs(value - found.objective), std::abs(value) + max_abs(gradient) * max_abs(knots.values)));
    }
    found = {value, gradient, error};
    steps *= 2;
    if (error <= tolerance || sweep.steps() > most_steps) return found;
  }
}

}  // namespace sgdcast
