// What coarse grids would agree to overlook: bands, far wells, thin targets, pulses and late events.
#include <fmt/format.h>

#include "whole/planes.hpp"

namespace sgdcast::testing {
namespace {

const std::string round_noise = "[[0.5, 0], [0, 0.5]]";

// Of the standard normal law.
double below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// The mean time for dx = -x dt + dW to go from 0 to `level`, with this much more weight far below.
double climbing_time(double level, double far_weight = 0) {
  double time = 0;
  for (int k = 0; k < 4000; ++k) {
    const double y = level * (k + 0.5) / 4000;
    time += 2 * std::exp(y * y) * (std::sqrt(pi) * below(std::numbers::sqrt2 * y) + far_weight) * level / 4000;
  }
  return time;
}

TEST_CASE("a thin band of drift is a step in the potential, however it is written and in any units") {
  // Each has the area 0.5, and so raises the density beyond it by the factor e.
  const double beyond = 1 - below(0.3 * std::numbers::sqrt2);
  const double expected = beyond * std::numbers::e / (1 + beyond * (std::numbers::e - 1));
  for (const char* band : {"2.5e4*(abs({0} - 0.3) < 1e-5)", "0.5/sqrt(pi)/1e-6*exp(-(({0} - 0.3)/1e-6)^2)",
                           "0.5/pi*1e-7/(1e-14 + ({0} - 0.3)^2)"}) {
    for (const auto& [shift, unit] : {std::pair(0.0, 1.0), {-70.0, 1e3}, {0.01, 1e-4}}) {
      const std::string x = fmt::format("((x - {})/{})", shift, unit);
      const std::string drift = fmt::format("{}*({} - {})", unit, fmt::format(fmt::runtime(band), x), x);
      CAPTURE(drift);
      const Result result =
          diffusing(drift, fmt::format("{}", unit * unit / 2), "kind = 'equilibrium', regions = ['" + x + " > 0.3']");
      CHECK(last(result, "region_mass") == near(expected, 2e-3));
    }
  }
  const std::string band = "250*(abs(x - 0.3) < 1e-3) - x";
  CHECK(last(diffusing(band, "0.5", "kind = 'density', times = [25], regions = ['x > 0.3']"), "region_mass") ==
        near(expected, 3e-3));
  CHECK(last(in_plane("'" + band + "', '-y'", round_noise, "kind = 'equilibrium', regions = ['x > 0.3']"),
             "region_mass") == near(expected, 3e-3));
}

TEST_CASE("a thin band is found beside a step of the same height") {
  // The density is in inverse proportion to the diffusion.
  CHECK(last(diffusing("0", "if(x > 0.301 or abs(x - 0.3) < 2e-5, 1e-4, 1)",
                       "kind = 'equilibrium', regions = ['x < 0.3005']",
                       "grid = { bounds = [[-1, 0.302]], walls = 'reflecting' }"),
             "region_mass") == near(1.7005 / 11.701, 2e-3));
}

TEST_CASE("a ridge that no grid can resolve gives no number") {
  CHECK_THROWS_WITH_AS(in_plane("'1e5*(abs(x + y - 0.3) < 1e-6) - x', '1e5*(abs(x + y - 0.3) < 1e-6) - y'", round_noise,
                                "kind = 'equilibrium'"),
                       doctest::Contains("for any grid to resolve"), SolverError);
}

TEST_CASE("a thin layer of slow diffusion adds its resistance to the mean time") {
  const Result result =
      diffusing("0", "if(abs(x - 0.43) < 1e-6, 1e-6, 1)", "kind = 'passage', until = 1, target = 'x >= 1'",
                "start.at = 0.1\ngrid = { bounds = [[0, 1]], walls = 'reflecting' }");
  CHECK(last(result, "mean_time") == near(0.495 + 2 * 0.57, 2e-3));
}

TEST_CASE("a far well has its share of the mass, whatever the barrier") {
  // The second is twice as stiff and as deep as the first, so that it holds 1 / (1 + sqrt 2) of the mass.
  const double meeting = 1e4 * std::numbers::sqrt2 / (1 + std::numbers::sqrt2);
  const std::string drift = fmt::format("if(x < {}, -x, 2*(1e4 - x))", meeting);
  const std::string question = "kind = 'equilibrium', regions = ['x > 5000']";
  CHECK(last(diffusing(drift, "0.5", question), "region_mass") == near(std::numbers::sqrt2 - 1, 1e-3));
  CHECK(last(in_plane("'" + drift + "', '-y'", round_noise, question), "region_mass") ==
        near(std::numbers::sqrt2 - 1, 1e-3));
}

TEST_CASE("under a drift that turns, a well that only underflow leaves empty gives no number") {
  CHECK_THROWS_WITH_AS(in_plane("'if(x < 50, -x, 100 - x) - y/10', 'if(x < 50, x, x - 100)/10 - y'", round_noise,
                                "kind = 'equilibrium'", "grid.cells = [300, 16]"),
                       doctest::Contains("too rare"), SolverError);
}

TEST_CASE("cold wells under a drift that turns share the mass as their potential says") {
  // The added drift runs along the potential's contours, and so leaves its Boltzmann law as it is.
  const Result result = in_plane("'x - x^3 + 0.005 - 0.3*y', '-y - 0.3*(x - x^3 + 0.005)'", "[[0.01, 0], [0, 0.01]]",
                                 "kind = 'equilibrium', regions = ['x > 0']");
  std::array<double, 2> halves{};
  for (int k = -2000; k < 2000; ++k) {
    const double x = (k + 0.5) / 1000;
    halves[k < 0 ? 0 : 1] += std::exp((x * x / 2 - std::pow(x, 4) / 4 + 0.005 * x) / 0.01);
  }
  CHECK(last(result, "region_mass") == near(halves[1] / (halves[0] + halves[1]), 1e-3));
}

TEST_CASE("a row of wells is resolved along its own axis") {
  const std::string question = "kind = 'equilibrium', regions = ['x > 3']";
  const Result plane = in_plane("'-sin(x) - 0.01*x', '-y'", "[[0.05, 0], [0, 0.05]]", question);
  CHECK(last(plane, "region_mass") == near(last(diffusing("-sin(x) - 0.01*x", "0.05", question), "region_mass"), 1e-3));
}

TEST_CASE("a trap that paths seldom enter sets the mean time") {
  // A flat pit of width 0.2 and depth 85, cut into the potential x^2 about x = -9.
  const std::string drift = "-x + 42.5e4*((abs(x + 9.1) < 5e-5) - (abs(x + 8.9) < 5e-5))";
  const double pit =
      std::exp(85) * std::sqrt(pi) * (below(-8.90005 * std::numbers::sqrt2) - below(-9.09995 * std::numbers::sqrt2));
  CHECK(last(diffusing(drift, "0.5", "kind = 'passage', until = 20, target = 'x >= 1'"), "mean_time") ==
        near(climbing_time(1, pit), 3e-3));
}

TEST_CASE("a path cannot pass a target, however thin") {
  for (const char* target : {"abs(x - 0.7) < 1e-9 or x > 2", "abs(x - 0.7) < 1e-9"}) {
    CHECK(last(diffusing("-x", "0.5", fmt::format("kind = 'passage', until = 9, target = '{}'", target)),
               "mean_time") == near(climbing_time(0.7), 2e-3));
  }
  const Result slanting = in_plane("'-x', '-y'", round_noise,
                                   "kind = 'passage', until = 9, target = 'abs(0.6*x + 0.8*y - 0.7) < 1e-5 or x > 9'",
                                   "grid.tolerance = 0.01");
  CHECK(last(slanting, "mean_time") == near(climbing_time(0.7), 0.01));
}

// At a rate of one, each update forgets the state but for what `extra` adds.
Result redrawn(const std::string& extra, const std::string& question) {
  return answer(
      fmt::format("model = {{ kind = 'custom', state = ['x'], update = ['a - x + {}'], random.a.law = 'normal' }}\n"
                  "rule.learning_rate = 1\nstart.at = -1\nquestion = {{ methods = ['exact'], {} }}",
                  extra, question));
}

TEST_CASE("a chain feels a thin band, or gives no number") {
  const double chance = below(0.32) - below(0.28);
  const std::string band = "8*(abs(x - 0.3) < 0.02)";
  CHECK(values(redrawn(band, "kind = 'density', times = [2]"), "exact", "mean")[0] == near(8 * chance, 0.02));
  CHECK(scalar(redrawn(band, "kind = 'passage', until = 9, target = 'x > 4'"), "exact", "mean_time") ==
        near((1 + chance) / (chance * below(4) + below(-4)), 2e-3));
  for (const char* hair : {"3e3*(abs(x - 0.3) < 1e-8)", "3e3*a*(abs(x - 0.3) < 1e-8)"})
    CHECK_THROWS_AS(redrawn(hair, "kind = 'density', times = [2]"), SolverError);
}

TEST_CASE("a chain feels a thin band that lies across the state and the draw") {
  const double chance = below(-0.7 + 1e-6) - below(-0.7 - 1e-6);
  for (const char* band : {"3e3*(abs(a - x - 0.3) < 1e-6)", "3e3*((a - x - 0.3)^2 < 1e-12)"}) {
    const Result result = redrawn(band, "kind = 'passage', until = 1, target = 'x > 100'");
    CHECK(1 - values(result, "exact", "survival").back() == near(chance, 1e-4));
  }
}

// Its draws pass through tanh, so that no quadrature of them is exact.
Result squashed(const std::string& updates, const std::string& question, const std::string& more = "") {
  return answer(fmt::format(
      "model = {{ kind = 'custom', state = [{}], update = [{}], random.a.law = 'normal', random.b.law = 'normal' }}\n"
      "rule.learning_rate = 0.05\nquestion = {{ methods = ['fokker_planck'], {} }}\n{}",
      updates.find(',') == std::string::npos ? "'x'" : "'x', 'y'", updates, question, more));
}

TEST_CASE("a thin band and a far well are found whatever the update does with its draws") {
  constexpr double variance = 0.3942944904;  // Of the tanh of a standard normal draw.
  const std::string settled = "kind = 'equilibrium', regions = ['x > 0']";
  const double step = std::exp(2 * 1e-4 * 20 / (0.05 * variance / 2));
  const std::string band = "'tanh(a) - x + 20*(abs(x) < 1e-4)'";
  for (const std::string& updates : {band, band + ", 'tanh(b) - y'"}) {
    CHECK(last(squashed(updates, settled, "fokker_planck.diffusion = 'variance'"), "region_mass") ==
          near(step / (1 + step), 3e-3));
  }
  // Between the two the drift vanishes, and they are equally deep.
  const std::string twins = "'tanh(a) - x*(abs(x) < 1) + (5e3 - x)*(abs(x - 5e3) < 1) + (x < -1) - (x > 5001)'";
  CHECK(last(squashed(twins, "kind = 'equilibrium', regions = ['x > 9']", "fokker_planck.diffusion = 'variance'"),
             "region_mass") == near(0.5, 3e-3));
}

TEST_CASE("where two means of k-means change places, the update jumps but has no thin band") {
  const Result result = answer(R"(
    model.kind = 'custom'
    model.state = ['x', 'y']
    model.update = ['(a - x)*(abs(a - x) < abs(a - y))', '(a - y)*(abs(a - x) >= abs(a - y))']
    model.random.a.law = 'normal'
    rule.learning_rate = 0.1
    start.at = [-0.3, 0.5]
    simulation.runs = 20000
    question = { kind = 'density', times = [30], methods = ['exact', 'simulation'] })");
  CHECK(result.warnings.empty());
  CHECK(standard_errors(result.at("simulation"), result.at("exact"), "mean") < 4);
}

TEST_CASE("a chain in a plane does not pass over a small island of ordinary jumps") {
  CHECK_THROWS_WITH_AS(answer(R"(
    model.kind = 'custom'
    model.state = ['x', 'y']
    model.update = ['a - x + 1.5*((x - 0.1)^2 + y^2 < 1e-7)', 'b - y']
    model.random = { a.law = 'normal', b.law = 'normal' }
    rule.learning_rate = 0.1
    start.at = [0, 0]
    question = { kind = 'density', times = [30], methods = ['exact'] })"),
                       doctest::Contains("for any grid to resolve"), SolverError);
}

TEST_CASE("the point at which a winner's weights vanish is no thin band") {
  const Result result = answer(R"(
    model = { kind = 'competitive', width = 1.1, height = 1.0 }
    rule.learning_rate = 0.1
    start.at = [0.0, 0.1]
    simulation.runs = 20000
    grid.tolerance = 0.01
    question = { kind = 'density', times = [20], methods = ['exact', 'simulation'] })");
  CHECK(result.warnings.empty());
  CHECK(standard_errors(result.at("simulation"), result.at("exact"), "covariance") < 4);
}

TEST_CASE("a chain lands in a thin target with its true chance") {
  const double thin = below(0.300001) - below(0.299999);
  const Result result = redrawn("0", "kind = 'passage', until = 9, targets = ['abs(x - 0.3) < 1e-6', 'x > 2']");
  CHECK(values(result, "exact", "splitting")[0] == near(thin / (thin + below(-2)), 2e-3));
}

TEST_CASE("a short pulse is felt, whatever operations it is written with") {
  // Each has the area one, to six digits.
  for (const char* pulse : {"234.8593*2^(-((t - 7)/0.002)^2)", "1e-7/pi/(1e-14 + (t - 7)^2)",
                            "5e3/(1 + 1e8*(t^2 - 14*t + 49))^1.5", "398.9426*cos((t - 7)/10)^1e8"}) {
    CAPTURE(std::string(pulse));
    const Result result = answer(
        fmt::format("model = {{ kind = 'diffusion', state = ['x'], drift = ['{} - x'], diffusion = [[1]] }}\n", pulse) +
        "question = { kind = 'density', times = [9], methods = ['fokker_planck', 'small_noise'] }\nstart.std = 1");
    for (const char* method : {"fokker_planck", "small_noise"})
      CHECK(values(result, method, "mean")[0] == near(std::exp(-2), 2e-3));
  }
}

TEST_CASE("a force that comes long after the last time is waited for") {
  // Before it fewer than one path in 1e9 arrives, and then all do within a tenth of a unit of time.
  const Result result = diffusing("-x + 40*(t > 1e6)", "0.1", "kind = 'passage', until = 1, target = 'x > 3'");
  CHECK(last(result, "mean_time") == near(1e6, 1e-4));
}

TEST_CASE("a narrow packet keeps its width however far it goes, and is stored where it is") {
  const Result line = diffusing("2 + cos(t)", "1e-6", "kind = 'density', times = [0, 20, 50], regions = ['x > 99.74']");
  const double mean = 100 + std::sin(50);
  CHECK(last(line, "mean") == near(mean, 1e-7));
  CHECK(last(line, "covariance") == near(1e-4, 1e-3));
  CHECK(last(line, "region_mass") == near(below((mean - 99.74) / 0.01), 1e-3));
  const Vector& x = values(line, "fokker_planck", "x");
  const View density = View(values(line, "fokker_planck", "density")).last(x.size());
  const size_t top = std::ranges::max_element(density) - density.begin();
  CHECK(density[top] == near(std::exp(-square(x[top] - mean) / 2e-4) / std::sqrt(2e-4 * pi), 1e-3));

  const Result plane = in_plane("'-y - x/10', 'x - y/10'", "[[1e-5, 0], [0, 1e-5]]", "kind = 'density', times = [5]",
                                "start = { at = [3, 0], std = 0.01 }");
  CHECK(last(plane, "mean") == near(3 * std::exp(-0.5) * std::sin(5), 1e-6));
  CHECK(last(plane, "covariance") == near(1e-4, 1e-3));
}

}  // namespace
}  // namespace sgdcast::testing
