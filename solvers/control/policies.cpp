#include <array>

#include "control/optimise.hpp"

namespace sgdcast {

ControlledPath follow_policy(ControlledSystem& system, const Policy& policy, size_t width, View times, OdeSystem shape,
                             const OdeOptions& options, const std::function<Vector(View)>& observe,
                             const Observer& observer) {
  const FlushSubnormals flush;
  Vector x = system.initial_state();
  Vector controls(width);
  Vector change(x.size());
  shape.rhs = [&](double t, View state, Span rate) {
    policy(t, state, controls);
    system.rhs(t, state, controls, rate);
  };
  const auto integrator = system.is_discrete() ? nullptr : make_integrator(shape, x.size(), options);
  const Observer by_time = [&](double t) { return goes_on(observer, t / times.back()); };
  ControlledPath path{{}, Matrix(times.size(), width)};
  double now = 0;
  bool bounded = true;
  for (size_t j = 0; j < times.size(); ++j) {
    if (integrator) bounded = bounded && integrator->advance(x, now, times[j], by_time);
    for (; !integrator && now < times[j]; ++now) {
      if (std::fmod(now, 256) == 0 || system.cost() > 1e5) poll(by_time, now);
      shape.rhs(now + 1, x, change);
      add_scaled(x, 1, change);
    }
    now = times[j];
    bounded = bounded && all_finite(x);
    if (bounded && (integrator || now == 0)) policy(integrator ? now : 1, x, controls);
    if (!bounded) std::ranges::fill(x, inf);
    std::ranges::transform(controls, path.controls.row(j).begin(), or_inf);
    path.states.push_back(observe(x));
  }
  return path;
}

ControlledPath replay(ControlledSystem& system, const Knots& knots, View times, View breakpoints,
                      const OdeOptions& options, const Observer& observer) {
  return follow_policy(
      system, [&](double t, View, Span controls) { controls_at(knots, t, controls); },
      knots.values.size() / knots.times.size(), times,
      {.breakpoints = merge_times(knots.times, breakpoints), .magnitude = usual_magnitude}, options,
      [](View x) { return Vector(x.begin(), x.end()); }, observer);
}

Policy greedy_policy(ControlledSystem& system, const Control& control) {
  return [&system, control, gradient = Vector(), rate = Vector()](double time, View state, Span controls) mutable {
    gradient.resize(state.size());
    rate.resize(state.size());
    system.objective(state, gradient);
    std::array<double, 3> change{};  // At 0, 1 and 2 times the typical control.
    for (size_t k = 0; k < change.size(); ++k) {
      controls[0] = k * control.typical;
      system.rhs(time, state, controls, rate);
      change[k] = dot(gradient, rate);
    }
    const double bend = (change[2] - 2 * change[1] + change[0]) / 2;
    const double slope = change[1] - change[0] - bend;
    const double highest = std::min(control.highest / control.typical, 10.0);
    const double best = bend > 0                     ? std::clamp(-slope / (2 * bend), 0.0, highest)
                        : slope + bend * highest < 0 ? highest
                                                     : 0;
    controls[0] = best * control.typical;
  };
}

}  // namespace sgdcast
