#include "sgdcast/control.hpp"
#include "control/merit.hpp"
#include "control/quasi_newton.hpp"
#include "control/sweep.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

const Observer no_observer;

// Every component obeys x' = -2 u x + u^2 (3 x + 1), whose optimum is the greedy u = x / (3 x + 1).
struct Quadratic final : ControlledSystem {
  size_t copies = 1;
  bool steps = false;

  Vector initial_state() override { return Vector(copies, 4); }
  bool is_discrete() const override { return steps; }
  void rhs(double /*time*/, View x, View u, Span rate) override {
    std::ranges::fill(rate, -2 * u[0] * x[0] + u[0] * u[0] * (3 * x[0] + 1));
  }

  void pull_back(double /*time*/, View x, View u, View costate, Span by_state, Span by_controls) override {
    std::ranges::fill(by_state, 0);
    by_state[0] = sum(costate) * u[0] * (3 * u[0] - 2);
    by_controls[0] = sum(costate) * (2 * u[0] * (3 * x[0] + 1) - 2 * x[0]);
  }

  double objective(View x, Span gradient) override {
    std::ranges::fill(gradient, 0);
    gradient[0] = 1;
    return x[0];
  }
};

TEST_CASE("a search begins inside its bounds, and bounds out of order are an error") {
  const auto bowl = [](View x, Span gradient) {
    gradient[0] = x[0] - 1;
    return square(x[0] - 1) / 2;
  };
  CHECK(minimise_smooth(bowl, {5}, Vector{0}, Vector{2}, 1e-12, 100).at[0] == near(1, 1e-5));
  CHECK_THROWS_WITH_AS(minimise_smooth(bowl, {1}, Vector{2}, Vector{0}, 1e-12, 100), doctest::Contains("out of order"),
                       SolverError);
}

TEST_CASE("each Chebyshev scheme is of second order, and damps every mode within its reach") {
  for (size_t stages = ChebyshevScheme::least_stages; stages <= ChebyshevScheme::most_stages; ++stages) {
    CAPTURE(stages);
    const ChebyshevScheme& scheme = chebyshev_scheme(stages);
    const auto moved = [&](const std::function<double(double time, double x)>& slope) {
      double last = 0;
      double earlier = 0;
      for (const ChebyshevScheme::Stage& stage : scheme.stages) {
        earlier = stage.last * last + stage.earlier * earlier + stage.slope * slope(stage.offset, 1 + last) +
                  stage.first * slope(0, 1);
        std::swap(last, earlier);
      }
      return last;
    };
    CHECK(moved([](double time, double) { return 1 + time; }) == near(1.5, 1e-13));
    CHECK(std::abs(moved([](double, double x) { return -0.01 * x; }) - std::expm1(-0.01)) < 1e-6 / 6);
    double largest = 0;
    for (int k = 0; k <= 1000; ++k) {
      const double rate = 1 + (2.785 * scheme.reach - 1) * k / 1000;
      largest = std::max(largest, std::abs(1 + moved([&](double, double x) { return -rate * x; })));
    }
    CHECK(largest < 0.86);
  }
}

TEST_CASE("a user's own system gets the optimum that is known in closed form") {
  Quadratic system;
  const Result result = optimise_schedule(system, Vector{0, 200}, {.controls = {{.typical = 0.3}}});
  const double x = scalar(result, "optimal", "objective");  // Along the optimum, 1/x - 3 ln x grows as t.
  CHECK(1 / x - 3 * std::log(x) - (0.25 - 3 * std::log(4)) == near(200, 3e-4));
  CHECK(values(result, "optimal", "knot_rate").back() == near(x / (3 * x + 1), 0.03));
  CHECK(values(result, "optimal", "multiplier").back() == near(1 / x, 1e-3));
  CHECK(result.warnings.empty());
}

TEST_CASE("checkpoints give the gradient of a sweep that keeps every state") {
  const Knots knots{{1, 100, 3000}, {0.2, 0.02, 0.001}};
  const ScheduleOptions options;
  std::array<Vector, 2> gradients{Vector(3), Vector(3)};
  for (size_t k = 0; k < 2; ++k) {
    Quadratic system;
    system.steps = true;
    system.copies = k == 0 ? 1 : 7000;
    Sweep(system, Merit(system, options), knots, 3000, {}, {1}, no_observer).evaluate(knots.values, gradients[k]);
  }
  CHECK(gradients[0] == gradients[1]);
}

}  // namespace
}  // namespace sgdcast::testing
