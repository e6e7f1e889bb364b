#include "ode/integrator.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

Vector integrated(const OdeSystem& system, Vector x, double to, OdeMethod method, double tolerance) {
  REQUIRE(make_integrator(system, x.size(), {method, tolerance})->advance(x, 0, to, {}));
  return x;
}

TEST_CASE("an integrator that is caught on a jump says so, long before its steps run out") {
  size_t evaluations = 0;
  const OdeSystem caught{.rhs =
                             [&](double, View x, Span rate) {
                               ++evaluations;
                               rate[0] = x[0] > 0 ? -1 : 1;
                             },
                         .magnitude = [](View) { return 1.0; }};
  Vector x{0.3};
  CHECK_THROWS_WITH_AS(make_integrator(caught, 1, {.method = OdeMethod::odeint})->advance(x, 0, 1000, {}),
                       doctest::Contains("stall at t = 0.3"), SolverError);
  CHECK(evaluations < 3'000'000);
}

TEST_CASE("each ODE back end meets its tolerance, sees a pulse, reports overflow and lets exceptions out") {
  for (const OdeMethod method : {OdeMethod::automatic, OdeMethod::odeint, OdeMethod::cvode}) {
    CAPTURE(method);
    const OdeSystem spring{.rhs =
                               [](double, View x, Span rate) {
                                 rate[0] = x[1];
                                 rate[1] = -x[0];
                               },
                           .magnitude = max_abs};
    for (const double tolerance : {1e-5, 1e-8, 1e-11}) {
      CHECK(relative_error(integrated(spring, {1, 0}, 5, method, tolerance), Vector{std::cos(5), -std::sin(5)}) <
            100 * tolerance);
    }

    const OdeSystem pulse{.rhs = [](double t, View, Span rate) { rate[0] = t > 50 && t < 50.001 ? 1000 : 0; },
                          .breakpoints = {50, 50.001}};
    CHECK(integrated(pulse, {1}, 100, method, 1e-9)[0] == near(2, 1e-8));

    const OdeSystem growth{.rhs = [](double, View x, Span rate) { rate[0] = x[0]; }};
    Vector x{1};
    CHECK_FALSE(make_integrator(growth, 1, {method, 1e-6})->advance(x, 0, 1000, {}));
    CHECK_THROWS_AS(make_integrator(spring, 2, {method})->advance(x = {1, 0}, 0, 1e5, [](double) { return false; }),
                    Interrupted);

    const OdeSystem throwing{.rhs = [](double t, View, Span rate) {
      if (t > 1) throw InputError("from the right-hand side");
      rate[0] = 1;
    }};
    CHECK_THROWS_AS(integrated(throwing, {1}, 2, method, 1e-9), InputError);
  }
}

TEST_CASE("a stiff system is handed to CVODES") {
  size_t calls = 0;
  const OdeSystem system{.rhs = [&](double t, View x, Span rate) {
    ++calls;
    rate[0] = -1e7 * (x[0] - 2 - std::cos(t)) - std::sin(t);
  }};
  CHECK(integrated(system, {3}, 10, OdeMethod::automatic, 1e-9)[0] == near(2 + std::cos(10), 1e-8));
  CHECK(calls < 1'000'000);  // An explicit method would need 2e8.
}

}  // namespace
}  // namespace sgdcast::testing
