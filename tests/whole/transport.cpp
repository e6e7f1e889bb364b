// Densities that turn, cross a barrier, drain away or follow a moving well, against closed forms.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result in_plane(const std::string& coefficients, const std::string& rest) {
  return answer("model = { kind = 'diffusion', state = ['x', 'y'], " + coefficients +
                " }\nquestion.kind = 'density'\nquestion.methods = ['fokker_planck']\n" + rest);
}

TEST_CASE("a density that turns many times gets bounds that fit it, and keeps its phase") {
  const Result result = in_plane("drift = ['-3*y - 0.1*x', '3*x - 0.1*y'], diffusion = [[0.05, 0], [0, 0.05]]",
                                 "question.times = [5]\nstart = { at = [1, 0], std = 0.4 }");
  CHECK(result.warnings.empty());
  CHECK(max_abs(values(result, "fokker_planck", "x")) < 5);
  CHECK(relative_error(values(result, "fokker_planck", "mean"),
                       Vector{std::exp(-0.5) * std::cos(15), std::exp(-0.5) * std::sin(15)}) < 1e-4);
  CHECK(values(result, "fokker_planck", "covariance")[0] == near(0.5 - 0.34 * std::exp(-1), 1e-4));
}

TEST_CASE("a few paths in another well do not blow the bounds up") {
  const Result line = diffusing("x - x^3", "0.1", "kind = 'density', times = [100]", "start.at = 1");
  const Result plane = in_plane("drift = ['x - x^3', '-y'], diffusion = [[0.1, 0], [0, 0.1]]",
                                "question.times = [100]\nstart.at = [1, 0]\ngrid.tolerance = 0.01");
  CHECK(plane.warnings.empty());
  CHECK(max_abs(values(plane, "fokker_planck", "x")) < 3.5);
  CHECK(values(plane, "fokker_planck", "mean")[0] == near(values(line, "fokker_planck", "mean")[0], 0.01));
}

TEST_CASE("what absorbing walls leave has the slowest mode's mass and variance, however little it is") {
  const std::string walls = "\ngrid.walls = 'absorbing'\ngrid.bounds = ";
  const Result line = diffusing("0", "0.5", "kind = 'density', times = [24]", "start.at = 0" + walls + "[[-1, 1]]");
  const Result plane = in_plane("drift = ['0', '0'], diffusion = [[0.5, 0], [0, 0.5]]",
                                "question.times = [12]\nstart.at = 0" + walls + "[[-1, 1], [-1, 1]]");
  CHECK(values(line, "fokker_planck", "mass")[0] == near(4 / pi * std::exp(-3 * pi * pi), 0.03));
  CHECK(values(plane, "fokker_planck", "mass")[0] == near(square(4 / pi) * std::exp(-3 * pi * pi), 0.03));
  for (const Result* result : {&line, &plane})
    CHECK(values(*result, "fokker_planck", "covariance")[0] == near(1 - 8 / (pi * pi), 3e-3));
}

TEST_CASE("a diffusion that grows with time also leaves the slowest mode, with its digits") {
  const Result result = diffusing("0", "1 + t/10", "kind = 'density', times = [10]",
                                  "start.at = 0\ngrid = { bounds = [[-1, 1]], walls = 'absorbing' }");
  CHECK(values(result, "fokker_planck", "mass")[0] == near(4 / pi * std::exp(-square(pi / 2) * 15), 0.02));
  CHECK(values(result, "fokker_planck", "covariance")[0] == near(1 - 8 / (pi * pi), 3e-3));
}

TEST_CASE("a density follows a moving well, whether it lags or is held to it, and a jump of the well") {
  for (const double pull : {1.0, 30.0}) {
    CAPTURE(pull);
    const Result result = in_plane(
        fmt::format("drift = ['{0}*(sin(2*t) - x)', 'if(t < 1, 0, 1) - y'], diffusion = [[{0}, 0], [0, '1 + t']]",
                    pull),
        "question.times = [2]\nstart = { at = 0, std = 1 }");
    const double lagging = pull / (pull * pull + 4) * (pull * std::sin(4) - 2 * std::cos(4) + 2 * std::exp(-2 * pull));
    const Vector& mean = values(result, "fokker_planck", "mean");
    CHECK(result.warnings.empty());
    // A normal law that is shifted by d deviations is 0.8 d away.
    CHECK(0.8 * std::abs(mean[0] - lagging) < 3 * scalar(result, "fokker_planck", "error_estimate"));
    CHECK(mean[1] == near(1 - std::exp(-1), 1e-4));
    CHECK(values(result, "fokker_planck", "covariance")[3] == near(2.5 + 0.5 * std::exp(-4), 3e-4));
  }
}

TEST_CASE("a density at rest on a line feels a smooth pulse, however it is written") {
  for (const char* pulse : {"5e3*(tanh(1e6*(t - 7)) - tanh(1e6*(t - 7.0001)))", "60/pi/(1 + (40*(t - 7))^6)"}) {
    CAPTURE(std::string(pulse));
    const Result result =
        diffusing(std::string(pulse) + " - x", "1", "kind = 'density', times = [9]", "start = { at = 0, std = 1 }");
    CHECK(values(result, "fokker_planck", "mean")[0] == near(std::exp(-2), 2e-3));
  }
}

TEST_CASE("a well that moves over many relaxation times is followed") {
  for (const double end : {300.0, 1e6}) {
    const Result result =
        in_plane(fmt::format("drift = ['t/{} - x', '-y'], diffusion = [[1, 0], [0, 1]]", end),
                 fmt::format("question.times = [{}]\nstart = {{ at = 0, std = 1 }}\ngrid.tolerance = 0.01", end));
    CHECK(result.warnings.empty());
    CHECK(values(result, "fokker_planck", "mean")[0] == near(1 - 1 / end, 1e-3));
  }
}

TEST_CASE("equal steps do not meet a periodic force in one phase, or pass over a pulse") {
  const auto mean = [](const std::string& force, const std::string& integrator) {
    const Result result = in_plane(
        fmt::format("drift = ['{} - x/50', '-y/50'], diffusion = [[0.02, 0], [0, 0.02]]", force),
        fmt::format(
            "question.times = [192]\nstart = {{ at = 0, std = 1 }}\n"
            "grid = {{ bounds = [[-7, 7], [-7, 7]], cells = 24, tolerance = 0.01 }}\nfokker_planck.integrator = '{}'",
            integrator));
    return values(result, "fokker_planck", "mean")[0];
  };
  for (const std::string integrator : {"auto", "crank_nicolson", "cvode"}) {
    CAPTURE(integrator);
    CHECK(std::abs(mean("cos(2*pi*t)/50", integrator)) < 0.01);
    CHECK(mean("t/2e4 + cos(2*pi*t)/2e3", integrator) == near((192 - 50 + 50 * std::exp(-3.84)) / 400, 0.01));
    // Its integral is pi/6.
    CHECK(mean("1/(1 + (4*(t - 171))^6)", integrator) == near(pi / 6 * std::exp(-21.0 / 50), 0.02));
  }
}

TEST_CASE("a drift that turns ten times as fast as it damps has its equilibrium") {
  const Result result = answer(
      "model = { kind = 'diffusion', state = ['x', 'y'], drift = ['-y - 0.1*x', 'x - 0.1*y'], diffusion = [[0.05, 0], "
      "[0, 0.05]] }\n"
      "question = { kind = 'equilibrium', methods = ['fokker_planck'] }");
  CHECK(result.warnings.empty());
  CHECK(relative_error(values(result, "fokker_planck", "covariance"), Vector{0.5, 0, 0, 0.5}) < 1e-3);
}

TEST_CASE("noise in proportion to a population drives it extinct, though it would grow without") {
  const Result result = diffusing("x*(1 - x)", "1.2*x^2", "kind = 'equilibrium'", "start.at = 1");
  CHECK(result.warnings.empty());
  CHECK(values(result, "fokker_planck", "mean")[0] < 1e-4);
}

}  // namespace
}  // namespace sgdcast::testing
