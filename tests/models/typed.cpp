// Typed equations: their curves, derivatives and refusals. tests/whole/typed_control.cpp optimises them.
#include <fmt/format.h>

#include "questions/read.hpp"
#include "sgdcast/control.hpp"
#include "support.hpp"
#include "typed/typed_ode.hpp"

namespace sgdcast::testing {
namespace {

std::string curve(const std::string& model, const std::string& start, const std::string& times) {
  return "start.at = " + start + "\nquestion = { kind = 'curve', times = " + times + " }\n[model]\nkind = 'ode'\n" +
         model;
}

TEST_CASE("copies that are coupled by a sum follow their closed form") {
  // The mean decays at the rate one, and each copy's distance from it at three.
  const Result result = answer(curve(R"(state = ['area', 'x']
    indexed = ['x']
    dimension = 11
    derivative = ['mean', '2*mean - 3*x']
    define = { spread = 'sum(apart^2)', apart = 'x - mean', mean = 'sum(x)/sum(1)' })",
                                     "[0, 'i']", "[0.7]"));
  CHECK(values(result, "exact", "area")[0] == near(6 * (1 - std::exp(-0.7)), 1e-8));
  CHECK(values(result, "exact", "x")[9] == near(6 * std::exp(-0.7) + 4 * std::exp(-2.1), 1e-8));
  CHECK(values(result, "exact", "spread")[0] == near(110 * std::exp(-4.2), 1e-7));
}

TEST_CASE("brief pulses are not missed, in a value, in a sum or for one copy") {
  const Result result = answer(curve(R"toml(state = ['a', 'b', 'c']
    indexed = ['c']
    dimension = 3
    derivative = ['u', 'sum(i*(7 < t < 7.001))', 'if(10*i < t < 10*i + 0.001, 1000, 0)']
    controls.u.value = 'if(3 < t < 3.001, 2000, 0)')toml",
                                     "0", "[25]"));
  CHECK(values(result, "exact", "a")[0] == near(2, 1e-8));
  CHECK(values(result, "exact", "b")[0] == near(6e-3, 1e-8));
  CHECK(relative_error(values(result, "exact", "c"), Vector{1, 1, 0}) < 1e-8);
}

TEST_CASE("a tiny component keeps its digits beside a large one, and one that is all rounding does no harm") {
  const Result tiny = answer(curve("state = ['x', 'y']\nderivative = ['x', '0']", "[1e-40, 1]", "[50]"));
  CHECK(values(tiny, "exact", "x")[0] == near(1e-40 * std::exp(50), 1e-6));
  const Result noisy = answer(curve("state = ['x', 'y']\nderivative = ['sin(y)^2 + cos(y)^2 - 1', '1']", "0", "[50]"));
  CHECK(std::abs(values(noisy, "exact", "x")[0]) < 1e-12);
}

TEST_CASE("a solution that blows up is inf from then on") {
  const Result result =
      answer(curve("state = ['x']\nderivative = ['u*x^2']\ndefine.y = '1/x'\ncontrols.u.value = 1", "1", "[0.5, 2]"));
  CHECK(values(result, "exact", "x")[0] == near(2, 1e-8));
  CHECK(values(result, "exact", "y")[1] == inf);
  CHECK(values(result, "exact", "u")[1] == 1);
  CHECK(result.warned("unstable"));
}

Setup coupled(int dimension) {
  return read_setup(Problem::from_text(R"toml(start.at = ['0.3 + 0.2*sin(i)', 0.6, '1/i']
    [question]
    kind = 'schedule'
    until = 1
    objective = 'inner*y'
    running_cost = 'sum(u*x^2 + v)'
    budgets = [{ of = 'if(y < 0, sqrt(-y), y*v)', at_most = 1 }]
    [model]
    kind = 'ode'
    state = ['x', 'y', 'z']
    indexed = ['x', 'z']
    derivative = ['asin(x*y)*u - inner/i + z^y', 'sinh(outer/sum(i)) + t*v/cosh(y)', 'y']
    define = { inner = 'sum(x*z + y)', outer = 'sum(atan(x*inner) + max(x, 0.31)*acos(u))' }
    controls = { u = {}, v = {} }
    dimension = )toml" + std::to_string(dimension))
                        .source());
}

TEST_CASE("derivatives in reverse match differences, through nested sums and a branch without a value") {
  const Setup setup = coupled(9);
  TypedSystem system(*setup.model.equations, setup.start.at, 1);
  Vector state = system.initial_state();
  CHECK(check_derivatives(system, 0.4, state, Vector{0.2, -0.7}) < 1e-7);
  Vector gradient(state.size());
  Vector unused(state.size());
  const double value = system.objective(state, gradient);
  state[9] += 1e-7;
  CHECK(gradient[9] == near((system.objective(state, unused) - value) / 1e-7, 1e-6));
}

TEST_CASE("a long formula, whose steps are sorted into runs, keeps its value and derivatives") {
  std::string terms = "u";
  double expected = 0.5;
  for (int k = 1; k <= 40; ++k) {
    terms += fmt::format(" + sin({0}*x)*sum(z/(i + {0}))/cosh(x - u/{0})", k);
    expected += std::sin(k * 0.3) * (0.3 / (1 + k) + 0.3 / (2 + k)) / std::cosh(0.3 - 0.5 / k);
  }
  const Setup setup =
      read_setup(Problem::from_text("start.at = 0.3\nquestion = { kind = 'schedule', until = 1, objective = 'x' }\n"
                                    "model = { kind = 'ode', state = ['x', 'z'], indexed = ['z'], dimension = 2, "
                                    "controls.u = {}, derivative = ['" +
                                    terms + "', 'x*z'] }")
                     .source());
  TypedSystem system(*setup.model.equations, setup.start.at, 1);
  const Vector state = system.initial_state();
  Vector rate(state.size());
  system.rhs(0, state, Vector{0.5}, rate);
  CHECK(rate[0] == near(expected, 1e-13));
  CHECK(check_derivatives(system, 0, state, Vector{0.5}) < 1e-7);
}

TEST_CASE("the work is linear in the dimension") {
  const auto cost = [](int dimension) {
    const Setup setup = coupled(dimension);
    return TypedSystem(*setup.model.equations, setup.start.at, 1).cost();
  };
  CHECK(cost(10'000) / cost(1000) == near(10, 0.05));
}

TEST_CASE("faults in the equations are named") {
  const auto fault = [](const std::string& more, const std::string& derivative = "-x") {
    return refusal(curve("state = ['x']\nderivative = ['" + derivative + "']\n" + more, "1", "[1]"));
  };
  CHECK_MENTIONS(fault("define = { d = 'a', a = 'b + x', b = 'c', c = '2*a' }"),
                 "a, b and c are defined by each other");
  CHECK_MENTIONS(fault("define.a = 'a + 1'"), "a is defined by itself");
  CHECK_MENTIONS(fault("controls.u.low = 0"), "model.controls.u: the control u is not optimised here");
  CHECK_MENTIONS(fault("controls.u = { high = 1, value = '2*t' }"), "up to 1");
  CHECK_MENTIONS(fault("dimension = 3", "x*i"), "the derivative of x must be one number");
  CHECK_MENTIONS(fault("indexed = ['y']\ndimension = 3"), "y is not in model.state");
  CHECK_MENTIONS(fault("indexed = ['x']"), "model.dimension");
  CHECK_MENTIONS(fault("constants.x = 1"), "used twice");
  CHECK_MENTIONS(fault("", "log(-x)"), "not finite at the start");
  CHECK_MENTIONS(fault("[rule]\nlearning_rate = 1"), "would be ignored");
  CHECK(fault("define = { objective = 'x', i = 'x', sum = 'i' }").empty());
}

}  // namespace
}  // namespace sgdcast::testing
