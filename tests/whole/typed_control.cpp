// Optimal control of typed equations, against closed forms.
#include <fmt/format.h>

#include "sgdcast/report.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

constexpr const char* either_way = "low = -1, high = 1";
constexpr const char* share = "low = 0, high = 1";

// In x, and v if there are two derivatives, under the control u.
std::string problem(const std::string& derivatives, const std::string& bounds, const std::string& start, double end,
                    const std::string& goal, const std::string& more = "") {
  return fmt::format(
      "start.at = {}\nquestion = {{ kind = 'schedule', methods = ['optimal'], until = {}, {} }}\n[model]\nkind = "
      "'ode'\nstate = [{}]\nderivative = [{}]\ncontrols.u = {{ {} }}\n{}",
      start, end, goal, derivatives.find("', '") == std::string::npos ? "'x'" : "'x', 'v'", derivatives, bounds, more);
}

// The optimum is met, and the estimate is no lower than a third of the true gap.
Result check_optimum(const std::string& toml, double optimum) {
  CAPTURE(toml);
  Result result = answer(toml);
  const double gap = std::abs(scalar(result, "optimal", "objective") / optimum - 1);
  CHECK(gap < 2e-5);
  CHECK(gap < 3 * scalar(result, "optimal", "error_estimate") + 1e-7);
  CHECK(result.warnings.empty());
  return result;
}

double riccati(double growth, double end) {
  const double rate = std::hypot(growth, 1);
  return std::tanh(rate * end) / (rate - growth * std::tanh(rate * end));
}

TEST_CASE("a regulator has Riccati's cost and multiplier, whether it is stable or not") {
  for (const auto& [growth, end] : {std::pair(-1.0, 300.0), {0.0, 2.0}, {1.0, 6.0}}) {
    const Result result = check_optimum(
        problem(fmt::format("'{}*x + u'", growth), "", "1", end, "running_cost = 'x^2 + u^2'"), riccati(growth, end));
    CHECK(values(result, "optimal", "multiplier")[0] == near(2 * riccati(growth, end), 0.01));
  }
}

TEST_CASE("a swing is pushed from bound to bound, twenty times") {
  const Result result =
      check_optimum(problem("'v', 'u - x'", either_way, "0", 20 * pi + 1, "objective = '-x'"), std::cos(1) - 41);
  const Vector& t = values(result, "optimal", "t");
  for (size_t k = 0; k < t.size(); ++k)
    CHECK(std::abs(values(result, "optimal", "switching")[k] + std::sin(t.back() - t[k])) < 1e-3);
}

TEST_CASE("a budget goes where it buys most, at the price of the last unit") {
  const Result result =
      check_optimum(problem("'u*sin(t)^2'", share, "0", 7 * pi,
                            "objective = '-x', budgets = [{ of = 'u', at_most = 7 }, { of = 'u^2', at_most = 8 }]"),
                    -3.5 * (1 + std::sin(1)));
  CHECK(values(result, "optimal", "spent")[0] == near(7, 1e-6));
  CHECK(values(result, "optimal", "price")[0] == near(square(std::cos(0.5)), 3e-3));
  CHECK(values(result, "optimal", "price")[1] == 0);
}

TEST_CASE("with fuel to save, the push rests on zero between its bounds") {
  const Result result = check_optimum(
      problem("'v', 'u - x'", either_way, "0", 6 * pi, "objective = '-x', budgets = [{ of = 'abs(u)', at_most = 6 }]"),
      -12 * std::sin(0.5));
  CHECK(values(result, "optimal", "u")[50] == 0);
  CHECK(values(result, "optimal", "switching")[50] == 0);
  // Here both parts at once would gain, so the control is searched whole: 3 u^2 = 1.
  check_optimum(problem("'u*abs(u)'", "low = -2, high = 2", "0", 1, "objective = '-x', running_cost = '1.5*u^4'"),
                -1.0 / 6);
}

TEST_CASE("exact budgets fix the end, in any units") {
  for (const auto& [distance, end] : {std::pair(1.0, 1.0), {10.0, 0.01}, {0.01, 1000.0}}) {
    const double energy = 12 * square(distance) / std::pow(end, 3);
    const std::string goal = fmt::format(
        "running_cost = 'u^2', budgets = [{{ of = 'v', exactly = {} }}, {{ of = 'u', exactly = 0 }}]", distance);
    const Result result = check_optimum(problem("'v', 'u'", "", "0", end, goal), energy);
    CHECK(values(result, "optimal", "x").back() == near(distance, 1e-6));
    CHECK(values(result, "optimal", "price")[0] == near(-2 * energy / distance, 1e-3));
  }
}

TEST_CASE("singular arcs, a jump in time, a vanishing cost and a pole within reach") {
  check_optimum(problem("'u'", either_way, "1", 3, "running_cost = 'x^2'"), 1.0 / 3);
  check_optimum(problem("'u*if(t < 1.25, 1, -2)'", "", "0", 3, "objective = '-x', running_cost = 'u^2/2'"), -4.125);
  check_optimum(problem("'u*sign(sin(40*t))'", either_way, "0", 10, "objective = '-x'"), -10);
  check_optimum(problem("'(u^2 - 2*u)*x'", "low = 0", "1", 50, "objective = 'x'"), std::exp(-50));
  check_optimum(problem("'u*x^2'", share, "1", 3, "objective = '-x', budgets = [{ of = 'u', at_most = 0.9 }]"), -10);
  const Result zero = answer(problem("'u - x'", either_way, "0", 3, "objective = '(x - 0.5)^2'"));
  CHECK(scalar(zero, "optimal", "objective") < 1e-10);
  CHECK(zero.warnings.empty());
}

TEST_CASE("a stiff actuator costs only its delay") {
  check_optimum(problem("'v', '1e7*(u - v)'", "", "[1, 0]", 2, "running_cost = 'x^2 + u^2'"), std::tanh(2));
}

TEST_CASE("ten thousand copies share one control") {
  // The best u is the mean of exp((t - 1) i/n), whose square is summed here by the midpoint rule.
  constexpr double n = 10'000;
  double optimum = 0;
  for (int k = 0; k < 1000; ++k) {
    const double step = (k + 0.5) / 1000 / n;
    optimum -= square(-std::expm1(-n * step) / std::expm1(step) / n) / 2000;
  }
  const Result result =
      check_optimum(problem("'u - x*i/10000'", "", "0", 1, "objective = '-sum(x)/10000', running_cost = 'u^2/2'",
                            "indexed = ['x']\ndimension = 10000"),
                    optimum);
  CHECK(result.at("optimal").find("x") == nullptr);
}

TEST_CASE("the best constants meet their budget, and the report draws the control") {
  Problem both = Problem::from_text(
      problem("'u - x'", "low = 0", "0", 2, "objective = '-x', budgets = [{ of = 'u^2', at_most = 8 }]"));
  both.set("question.methods", "");
  const Result result = run(both);
  CHECK(scalar(result, "constant", "objective") == near(2 * std::expm1(-2), 1e-6));
  CHECK(scalar(result, "optimal", "objective") == near(-2 * std::sqrt(-std::expm1(-4)), 1e-5));
  CHECK_MENTIONS(report_html(result), "The control u");
}

TEST_CASE("where there is no optimum to report, it says so") {
  CHECK(answer(problem("'u'", either_way, "0", 1, "running_cost = 'x^2 - u^2'")).warned("not_converged"));
  CHECK(answer(problem("'u'", share, "0", 2, "running_cost = 'if(x < 0.5, 1, 0) + u^2'")).warned("not_converged"));
  CHECK_THROWS_WITH_AS(answer(problem("'u'", "", "0", 1, "objective = 'x'")), doctest::Contains("falls without end"),
                       SolverError);
  CHECK_THROWS_WITH_AS(answer(problem("'x^2 + u'", share, "1", 5, "objective = 'x'")), doctest::Contains("not finite"),
                       SolverError);
  const auto fault = [](const std::string& goal, const std::string& more = "") {
    return refusal([&] { answer(problem("'u'", share, "0", 1, goal, more)); });
  };
  CHECK_MENTIONS(fault("objective = 'x', budgets = [{ of = 'u', exactly = 2 }]"),
                 "spends 1 of budget 1, whose limit is 2");
  CHECK_MENTIONS(fault("objective = 'x', budgets = [{ of = 'u' }]"), "at_most");
  CHECK_MENTIONS(fault("objective = 'y'", "define.y = 'x + u'"), "depends on the control u");
  CHECK_MENTIONS(fault("controls = ['u']"), "running_cost");
  CHECK_MENTIONS(fault("objective = 'x'", "define.multiplier = 'x'"), "name of a result");
}

}  // namespace
}  // namespace sgdcast::testing
