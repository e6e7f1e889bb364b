#include "control/gradient.hpp"

#include "control/sweep.hpp"

namespace sgdcast {
namespace {

// A Sweep differentiates the objective's logarithm. Told that the objective is one, it gives the plain gradient.
class Unscaled final : public ControlledSystem {
 public:
  explicit Unscaled(ControlledSystem& system) : system_(system) {}

  Vector initial_state() override { return system_.initial_state(); }
  void rhs(double time, View state, View controls, Span rate) override { system_.rhs(time, state, controls, rate); }
  void pull_back(double time, View state, View controls, View costate, Span by_state, Span by_controls) override {
    system_.pull_back(time, state, controls, costate, by_state, by_controls);
  }
  double objective(View state, Span gradient) override {
    last = system_.objective(state, gradient);
    return 1;
  }
  bool is_discrete() const override { return system_.is_discrete(); }
  double cost() const override { return system_.cost(); }

  double last = inf;

 private:
  ControlledSystem& system_;
};

}  // namespace

ScheduleGradient swept_gradient(ControlledSystem& system, const Knots& knots, double end, double tolerance,
                                const Observer& observer) {
  constexpr size_t first_steps = 64;
  constexpr size_t most_steps = size_t{1} << 19U;
  Unscaled plain(system);
  ScheduleGradient found;
  double fineness = system.is_discrete() ? 0 : 1;
  for (size_t steps = first_steps;; fineness /= 2) {
    // The fastest rate says nothing of forcing, so the steps are halved by stops too.
    Vector stops;
    for (size_t k = 1; k < steps && !system.is_discrete(); ++k) stops.push_back(end * k / steps);
    Sweep sweep(plain, knots, end, stops, fineness, 0, observer);
    Vector gradient(knots.values.size());
    if (sweep.evaluate(knots.values, gradient) == inf) return {inf, Vector(gradient.size(), inf)};
    if (system.is_discrete()) return {plain.last, gradient};
    double error = inf;
    if (!found.gradient.empty()) {
      const auto relative = [](double change, double size) { return change == 0 ? 0 : change / size; };
      add_scaled(found.gradient, -1, gradient);
      error = std::max(relative(max_abs(found.gradient), max_abs(gradient)),
                       relative(std::abs(plain.last - found.objective),
                                std::abs(plain.last) + max_abs(gradient) * max_abs(knots.values)));
    }
    found = {plain.last, gradient, error};
    steps *= 2;
    if (error <= tolerance || sweep.steps() > most_steps) return found;
  }
}

}  // namespace sgdcast
