#include "sgdcast/ode.hpp"

#include "sgdcast/control.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

constexpr std::array methods{OdeMethod::automatic, OdeMethod::odeint, OdeMethod::cvode};

TEST_CASE("a user's ODE is solved from zero, through a jump, by each integrator") {
  const OdeSystem charged{.rhs = [](double t, View x, Span rate) { rate[0] = (t < 1 ? 1 : 0) - x[0]; },
                          .breakpoints = {1}};
  const double peak = 1 - std::exp(-1);
  for (const OdeMethod method : methods) {
    const Result result = solve_ode(charged, {0}, {0, 1, 3}, {.method = method});
    CHECK(relative_error(values(result, "ode", "state"), Vector{0, peak, peak * std::exp(-2)}) < 1e-7);
  }
  CHECK_MENTIONS(refusal([&] { solve_ode(charged, {0}, {2, 1}); }), "increase");
  CHECK_MENTIONS(refusal([&] { solve_ode({}, {0}, {1}); }), "rhs");
}

// x' = u cos(w t) has no rate of its own to set the steps by. The objective -x is negative.
struct Forced final : ControlledSystem {
  static constexpr double w = 40;

  Vector initial_state() override { return {1}; }
  void rhs(double t, View /*x*/, View u, Span rate) override { rate[0] = u[0] * std::cos(w * t); }
  void pull_back(double t, View /*x*/, View /*u*/, View costate, Span by_state, Span by_controls) override {
    by_state[0] = 0;
    by_controls[0] = costate[0] * std::cos(w * t);
  }
  double objective(View x, Span gradient) override {
    gradient[0] = -1;
    return -x[0];
  }
};

TEST_CASE("the gradient of a schedule is the integral against each knot's hat, wherever the knots end") {
  constexpr double w = Forced::w;
  // The knots are 1 and 5, and the window ends at 3.
  const double last = std::sin(3 * w) / (2 * w) + (std::cos(3 * w) - std::cos(w)) / (4 * w * w);
  const double first = std::sin(3 * w) / w - last;
  for (const OdeMethod method : methods) {
    Forced system;
    const Result result = schedule_gradient(system, {{1, 5}, {2, -1}}, 3, {.method = method});
    CHECK(relative_error(values(result, "adjoint", "gradient"), Vector{-first, -last}) < 1e-5);
    CHECK(scalar(result, "adjoint", "objective") == near(-(1 + 2 * first - last), 1e-6));
    CHECK(result.warnings.empty());
  }
}

TEST_CASE("a blow-up is reported, however slowly the state grows towards it, and never stepped across") {
  using Growth = double (*)(double);
  // Each leaves every bound at t = 1. The second component makes the system stiff.
  const std::array<std::tuple<Growth, double, double>, 3> cases{
      {{[](double x) { return x * x; }, 1, 2},
       {[](double x) { return std::exp(x); }, 0, std::log(2)},
       {[](double x) { return std::pow(x, 9) / 8; }, 1, std::pow(2, 0.125)}}};
  for (const auto& [growth, start, halfway] : cases) {
    for (const OdeMethod method : methods) {
      for (const double tolerance : {1e-4, 1e-9}) {
        const OdeSystem system{.rhs = [growth](double t, View x, Span rate) {
          rate[0] = growth(x[0]);
          rate[1] = -1e5 * (x[1] - 100 - std::sin(t));
        }};
        const Result result = solve_ode(system, {start, 100}, {0.5, 2}, {method, tolerance});
        CHECK(values(result, "ode", "state")[0] == near(halfway, 100 * tolerance));
        CHECK(values(result, "ode", "state")[2] == inf);
        CHECK(result.warned("unstable"));
      }
    }
  }
}

TEST_CASE("a flame that ignites late and fast is no blow-up") {
  const OdeSystem flame{.rhs = [](double, View x, Span rate) { rate[0] = x[0] * x[0] * (1 - x[0]); }};
  CHECK(values(solve_ode(flame, {1e-9}, {3e9}), "ode", "state")[0] == near(1, 1e-6));
}

}  // namespace
}  // namespace sgdcast::testing
