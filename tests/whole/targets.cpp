// Several targets, the answer from every start, and stationary currents.
#include "support.hpp"

namespace sgdcast::testing {
namespace {

const std::string method = "fokker_planck";

TEST_CASE("a tiny chance keeps its digits, and a target behind another has none") {
  const Result result = diffusing("-1", "0.02", "kind = 'passage', until = 1, targets = ['x < 0', 'x > 1', 'x > 2']",
                                  "[start]\nat = 0.2");
  const double error = scalar(result, method, "error_estimate");
  CHECK(error <= 1e-3);
  CHECK(values(result, method, "splitting")[1] == near(std::expm1(10) / std::expm1(50), error));
  CHECK(values(result, method, "conditional_time")[1] == near(1 / std::tanh(25) - 0.2 / std::tanh(5), error));
  CHECK(values(result, method, "splitting")[2] == 0);
  CHECK(values(result, method, "conditional_time")[2] == inf);
}

TEST_CASE("a chain whose every update is a fresh draw splits as the tails of its law") {
  const Result result = answer(
      "model = { kind = 'custom', state = ['w'], update = ['z - w'], random.z.law = 'normal' }\nrule.learning_rate = "
      "1\n"
      "question = { kind = 'passage', until = 100, methods = ['exact'], targets = ['w < -3', 'w > 5'] }");
  const double left = std::erfc(3 / std::sqrt(2)) / 2;
  const double right = std::erfc(5 / std::sqrt(2)) / 2;
  CHECK(result.warnings.empty());
  CHECK(values(result, "exact", "splitting")[1] == near(right / (left + right), 1e-3));
  CHECK(values(result, "exact", "conditional_time")[1] == near(1 / (left + right), 1e-3));
}

TEST_CASE("Brownian motion leaves a ball in the square of its radius") {
  const Result result = answer(
      "model = { kind = 'diffusion', state = ['x', 'y', 'z'], drift = [0, 0, 0], diffusion = [[1, 0, 0], [0, 1, 0], "
      "[0, 0, 1]] }\n"
      "question = { kind = 'passage', times = [0.2], methods = ['fokker_planck'], target = 'x^2 + y^2 + z^2 > 1' }\n"
      "grid = { tolerance = 0.01, bounds = [[-1.1, 1.1], [-1.1, 1.1], [-1.1, 1.1]], walls = 'reflecting' }");
  const double error = scalar(result, method, "error_estimate");
  CHECK(error <= 0.01);
  CHECK(scalar(result, method, "mean_time") == near(1.0 / 6, error));
  CHECK(std::abs(values(result, method, "survival")[0] - 2 * (std::exp(-0.2 * pi * pi) - std::exp(-0.8 * pi * pi))) <
        error);
}

TEST_CASE("Brownian motion between two targets has a straight committor and a parabola of times") {
  const Result result = diffusing(
      "0", "0.5", "kind = 'passage', until = 1, targets = ['x < -1', 'x > 2'], fields = true", "[start]\nat = 0");
  const Vector& nodes = values(result, method, "x");
  for (size_t k = 0; k < nodes.size(); ++k) {
    const double x = std::clamp(nodes[k], -1.0, 2.0);
    CHECK(std::abs(values(result, method, "committor")[k] - (2 - x) / 3) < 1e-3);
    CHECK(std::abs(values(result, method, "mean_time_from")[k] - (x + 1) * (2 - x)) < 2e-3);
  }
}

TEST_CASE("the mean time from a start next to a bound does not feel it") {
  const Result result = diffusing("1", "0.2", "kind = 'passage', until = 1, target = 'x > 1', fields = true",
                                  "[start]\nat = 0\n[grid]\nbounds = [-4, 1.5]");
  CHECK(result.warnings.empty());
  CHECK(values(result, method, "x")[0] < -3.8);
  CHECK(values(result, method, "mean_time_from")[0] == near(1 - values(result, method, "x")[0], 1e-3));
}

TEST_CASE("targets that move with the drift split as if nothing moved") {
  const Result result =
      diffusing("0.2", "0.5", "kind = 'passage', until = 3, targets = ['x < 0.2*t - 1', 'x > 0.2*t + 2']",
                "[start]\nat = 0\n[grid]\ntolerance = 0.01");
  CHECK(relative_error(values(result, method, "splitting"), Vector{2.0 / 3, 1.0 / 3}) < 0.01);
  CHECK(relative_error(values(result, method, "conditional_time"), Vector{5.0 / 3, 8.0 / 3}) < 0.01);
}

TEST_CASE("grids split as real runs do, also while the model changes") {
  const std::string rest =
      "start.at = 0.1\ngrid.tolerance = 0.01\nquestion.kind = 'passage'\nquestion.targets = ['w < -0.7', 'w > 0.8']\n";
  const Result chain =
      answer(rest +
             "model = { kind = 'custom', state = ['w'], loss = 'w^4/4 - w^2/2 - e*w', random.e.law = 'normal' }\n"
             "rule.learning_rate = 'max(0.1, 0.3 - t/50)'\nsimulation.runs = 20000\nquestion.until = 20\n"
             "question.methods = ['exact', 'simulation']");
  const Result paths =
      answer(rest +
             "model = { kind = 'diffusion', state = ['w'], drift = ['2*sin(5*t)'], diffusion = [[0.5]] }\n"
             "simulation.runs = 4000\nquestion.until = 1\nquestion.methods = ['fokker_planck', 'simulation']");
  for (const Result* result : {&chain, &paths}) {
    for (const char* name : {"splitting", "conditional_time"})
      CHECK(standard_errors(result->groups[1], result->groups[0], name) < 4.5);
  }
}

TEST_CASE("a drift that turns carries a current about its centre") {
  const Result result = answer(
      "model = { kind = 'diffusion', state = ['x', 'y'], drift = ['-x - 2*y', '2*x - y'], diffusion = [[1, 0], [0, 1]] "
      "}\n"
      "question = { kind = 'equilibrium', fields = true, methods = ['fokker_planck'] }");
  CHECK(relative_error(values(result, method, "circulation"), Vector{0, 2, -2, 0}) < 1e-3);
  Vector exact;
  for (const size_t component : {0, 1}) {
    for (const double x : values(result, method, "x")) {
      for (const double y : values(result, method, "y"))
        exact.push_back((component == 0 ? -y : x) * std::exp(-(x * x + y * y) / 2) / pi);
    }
  }
  CHECK(relative_error(values(result, method, "current"), exact) < 1e-3);
}

TEST_CASE("the current is constant on a ring, and zero under detailed balance") {
  const std::string asked = "kind = 'equilibrium', fields = true";
  const Vector ring =
      values(diffusing("3", "0.5", asked, "[grid]\nbounds = [0, 2]\nwalls = 'periodic'"), method, "current");
  CHECK(relative_error(ring, Vector(ring.size(), 1.5)) < 1e-6);
  CHECK(max_abs(values(diffusing("x - x^3", "0.5", asked), method, "current")) == 0);
}

TEST_CASE("targets and fields that make no sense are refused") {
  const std::string asked =
      "model = { kind = 'diffusion', state = ['x'], drift = ['-x'], diffusion = [[1]] }\nstart.at = 0\n"
      "[question]\nkind = 'passage'\nuntil = 1\nmethods = ['fokker_planck']\n";
  CHECK_MENTIONS(refusal(asked + "target = 'x > 1'\ntargets = ['x > 2']"), "targets");
  CHECK_MENTIONS(refusal(asked + "target = 'x > 1 + t'\nfields = true"), "question.fields");
  CHECK_MENTIONS(refusal([&] { answer(asked + "targets = ['x > 1', 'x^2 < -1']"); }), "number 2");
}

}  // namespace
}  // namespace sgdcast::testing
