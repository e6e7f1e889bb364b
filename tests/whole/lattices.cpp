// Chains that never leave a lattice, against the binomial law, the gambler's ruin and detailed balance.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result walk(const std::string& rule, const std::string& question, const std::string& more = "") {
  return answer(fmt::format(R"(
    model = {{ kind = 'custom', state = ['w'], update = ['e'], random.e = {{ law = 'choice', values = [-1, 1] }} }}
    rule = {{ {} }}
    start.at = 0
    question = {{ methods = ['exact'], {} }}
    {})",
                            rule, question, more));
}

Result sign_descent(double rate, const std::string& question, const std::string& more = "") {
  return answer(fmt::format(R"(
    model = {{ kind = 'custom', state = ['w'], update = ['sign(e - w)'], random.e.law = 'normal' }}
    rule.learning_rate = {}
    start.at = 0
    question = {{ {} }}
    {})",
                            rate, question, more));
}

// That an even count of fair steps cancels.
double chance_of_zero(double steps) {
  return std::exp(std::lgamma(steps + 1) - 2 * std::lgamma(steps / 2 + 1) - steps * std::numbers::ln2);
}

double chance_up(double w) { return std::erfc(w / std::numbers::sqrt2) / 2; }

TEST_CASE("a region holds whole atoms, also one on its edge") {
  const Result result =
      walk("learning_rate = 0.1", "kind = 'density', times = [20, 200], regions = ['w > 0', 'abs(w) < 0.12']");
  CHECK(result.warnings.empty());
  const Vector expected{(1 - chance_of_zero(20)) / 2, chance_of_zero(20), (1 - chance_of_zero(200)) / 2,
                        chance_of_zero(200)};
  CHECK(relative_error(values(result, "exact", "region_mass"), expected) < 1e-4);
}

TEST_CASE("batches and a rate that halves keep to a finer lattice") {
  for (const int batch : {4, 32}) {
    const Result result = walk(fmt::format("learning_rate = 1, batch_size = {}", batch),
                               "kind = 'density', times = [10], regions = ['w > 0']");
    CHECK(values(result, "exact", "region_mass")[0] == near((1 - chance_of_zero(10 * batch)) / 2, 1e-4));
  }
  // After an odd count of half steps no path is at zero.
  const Result result = walk("learning_rate = 'if(t <= 30, 1, 0.5)'",
                             "kind = 'density', times = [30, 61], regions = ['w == 0', 'w > 0']");
  const Vector expected{chance_of_zero(30), (1 - chance_of_zero(30)) / 2, 0, 0.5};
  CHECK(relative_error(values(result, "exact", "region_mass"), expected) < 1e-4);
}

TEST_CASE("a gambler is ruined in the product of his distances, and a wall turns him back") {
  const Result ruin = walk("learning_rate = 0.1", "kind = 'passage', until = 50, targets = ['w >= 0.5', 'w <= -0.3']");
  CHECK(scalar(ruin, "exact", "mean_time") == near(15, 1e-9));
  CHECK(values(ruin, "exact", "splitting")[0] == near(3.0 / 8, 1e-9));
  const Result walled = walk("learning_rate = 1", "kind = 'passage', until = 50, target = 'w >= 5'",
                             "grid = { bounds = [[-2, 6]], walls = 'reflecting' }");
  CHECK(scalar(walled, "exact", "mean_time") == near(7 * 7 - 2 * 2, 1e-9));
}

TEST_CASE("sign descent settles and escapes as a chain of births and deaths") {
  for (const double rate : {0.1, 0.02}) {
    // In detailed balance, from far below up to the last node before the target.
    const int last = static_cast<int>(std::lround(0.5 / rate));
    double mass = 1;
    double total = 0;
    double middle = 0;
    double time = 0;
    for (int k = -5 * last; k <= 5 * last; ++k) {
      total += mass;
      if (k >= 0 && k <= last) time += total / (mass * chance_up(k * rate));
      if (std::abs(k * rate) < 0.11) middle += mass;
      mass *= chance_up(k * rate) / chance_up(-(k + 1) * rate);
    }
    const Result escape = sign_descent(rate, "kind = 'passage', until = 100, target = 'w > 0.5', methods = ['exact']");
    CHECK(escape.warnings.empty());
    CHECK(scalar(escape, "exact", "mean_time") == near(time, 1e-3));
    // The runs alternate between even and odd nodes for ever.
    const Result rest =
        sign_descent(rate, "kind = 'equilibrium', regions = ['abs(w) < 0.11'], methods = ['exact', 'simulation']",
                     "simulation.runs = 4000");
    CHECK(values(rest, "exact", "region_mass")[0] == near(middle / total, 1e-3));
    CHECK(standard_errors(rest.at("simulation"), rest.at("exact"), "region_mass") < 4);
  }
}

TEST_CASE("two weights that step together keep to the diagonal lattice") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['x', 'y'], update = ['a', 'b'], random.a = { law = 'choice', values = [-1, 1] }, random.b = { law = 'choice', values = [-1, 1] } }
    rule.learning_rate = 0.1
    start.at = 0
    question = { kind = 'density', times = [40], regions = ['x > 0 and y >= 0'], methods = ['exact'] })");
  CHECK(values(result, "exact", "region_mass")[0] == near((1 - square(chance_of_zero(40))) / 4, 1e-4));
}

TEST_CASE("two weights with a sign each have their true chances") {
  const std::string question = "kind = 'density', times = [20], methods = ['exact'], regions = ";
  const Result both = answer(fmt::format(R"(
    model = {{ kind = 'custom', state = ['x', 'y'], update = ['sign(a - x)', 'sign(b - y)'], random.a.law = 'normal', random.b.law = 'normal' }}
    rule.learning_rate = 0.1
    start.at = 0
    question = {{ {}['x > 0 and y > 0'] }})",
                                         question));
  CHECK(both.warnings.empty());
  const double one = values(sign_descent(0.1, question + "['w > 0']"), "exact", "region_mass")[0];
  CHECK(values(both, "exact", "region_mass")[0] == near(square(one), 1e-9));
}

TEST_CASE("a region is never given half of a tooth that the cells cannot place") {
  const std::string problem = R"(
    model = { kind = 'custom', state = ['x', 'y'], update = ['a', 'b - y'], random.a = { law = 'choice', values = [-1, 1] }, random.b.law = 'normal' }
    rule.learning_rate = 0.1
    start.at = 0
    grid.cells = [60, 24]
    question = { kind = 'density', times = [20], regions = ['x > 0'], methods = ['exact'] })";
  const Result result = answer(problem);
  const double error = std::abs(values(result, "exact", "region_mass")[0] - (1 - chance_of_zero(20)) / 2);
  CHECK(scalar(result, "exact", "error_estimate") > error / 2);
}

TEST_CASE("the error of a region covers the teeth within a tooth") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['sign(e - w) - 0.01*w'], random.e.law = 'normal' }
    rule.learning_rate = 0.1
    simulation.runs = 400000
    question = { kind = 'density', times = [20], regions = ['w > 0.001'], methods = ['exact', 'simulation'] })");
  const double gap = values(result, "exact", "region_mass")[0] - values(result, "simulation", "region_mass")[0];
  CHECK(std::abs(gap) <
        scalar(result, "exact", "error_estimate") + 3 * values(result, "simulation", "region_mass_stderr")[0]);
}

TEST_CASE("simulated runs arrive at every other update, and cycle through ten") {
  const Result escape =
      sign_descent(0.02, "kind = 'passage', times = [50, 51], target = 'w > 0.11', methods = ['exact', 'simulation']",
                   "simulation.runs = 20000");
  CHECK(values(escape, "simulation", "passage_density")[1] == 0);
  CHECK(values(escape, "simulation", "passage_density")[0] == near(values(escape, "exact", "passage_density")[0], 0.2));
  const Result rest = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['if(e > w, 0.3, -0.7)'], random.e.law = 'normal' }
    rule.learning_rate = 0.1
    simulation.runs = 20000
    question = { kind = 'equilibrium', regions = ['abs(w + 0.5) < 0.015'], methods = ['exact', 'simulation'] })");
  CHECK(standard_errors(rest.at("simulation"), rest.at("exact"), "region_mass") < 4);
}

}  // namespace
}  // namespace sgdcast::testing
