// Layers and singular densities at walls, targets on them or on the move, and axes without noise.
#include <fmt/format.h>

#include "whole/planes.hpp"

namespace sgdcast::testing {
namespace {

std::string unit_box(const char* walls) { return fmt::format("grid = {{ bounds = [[0, 1]], walls = '{}' }}\n", walls); }

TEST_CASE("a drift presses the density into an exponential layer at either wall") {
  for (const double drift : {-1, 1}) {
    for (const char* question : {"kind = 'equilibrium'", "kind = 'density', times = [0.1]"}) {
      const Result result = diffusing(fmt::format("{}", drift), "1e-6", question,
                                      unit_box("reflecting") + (drift < 0 ? "start.at = 1e-5" : "start.at = 0.99999"));
      CHECK((drift < 0 ? last(result, "mean") : 1 - last(result, "mean")) == near(1e-6, 3e-3));
      CHECK(last(result, "covariance") == near(1e-12, 3e-3));
    }
  }
}

TEST_CASE("densities that are infinite at a wall: the beta and gamma laws") {
  for (const std::string& bounds : {unit_box("reflecting"), std::string()}) {
    const Result beta =
        diffusing("0.025*(1 - x) - 0.05*x", "x*(1 - x)/2", "kind = 'equilibrium'", bounds + "start.at = 0.5");
    CHECK(last(beta, "mean") == near(1.0 / 3, 1e-3));
    CHECK(last(beta, "covariance") == near(2.0 / 9 / 1.15, 2e-3));
  }
  const Result gamma = diffusing("0.5 - x", "x", "kind = 'equilibrium', regions = ['x < 0.1']");
  CHECK(last(gamma, "region_mass") == near(std::erf(std::sqrt(0.1)), 2e-3));
  CHECK(last(diffusing("-0.2*(1 + x)", "-0.5*x", "kind = 'equilibrium'"), "mean") == near(-1, 2e-3));
  CHECK(last(diffusing("0.2*(3 - x)", "0.5*(x - 2)", "kind = 'equilibrium'"), "mean") == near(3, 1e-3));
  // Below Feller's condition the moments still obey their linear equations.
  const Result timed = diffusing("0.3 - x", "x", "kind = 'density', times = [1]", "start.at = 0.5");
  const double left = std::exp(-1);
  CHECK(last(timed, "mean") == near(0.3 + 0.2 * left, 2e-3));
  CHECK(last(timed, "covariance") == near(left * (1 - left) + 0.3 * square(1 - left), 3e-3));
}

TEST_CASE("the slight tail of a start beyond a natural bound is cut off") {
  const Result result =
      diffusing("2*(0.96 - x)", "0.02*(1 - x)", "kind = 'density', times = [1]", "start = { at = 0.97, std = 0.008 }");
  CHECK(last(result, "mean") == near(0.96 + 0.01 * std::exp(-2), 1e-5));
}

TEST_CASE("a path that a wall absorbs has arrived if the target begins there") {
  const Result result = diffusing("0", "0.5", "kind = 'passage', until = 1, target = 'x > 1 or x <= 0'",
                                  unit_box("absorbing") + "start.at = 0.3");
  CHECK(last(result, "mean_time") == near(0.21, 1e-3));
  const Result rounded = diffusing("0", "0.5", "kind = 'passage', until = 1, target = 'x^2 >= 0.49'",
                                   "grid = { bounds = [[-0.7, 0.7]], walls = 'absorbing' }");
  CHECK(last(rounded, "mean_time") == near(0.49, 1e-3));
}

TEST_CASE("a target that moves steadily gives the inverse Gaussian law, and one that comes late is waited for") {
  const Result result = diffusing("0.3", "0.5", "kind = 'passage', times = [0.8], target = 'x >= 1 - 0.7*t'");
  CHECK(last(result, "mean_time") == near(1, 2e-3));
  CHECK(last(result, "passage_density") == near(std::exp(-0.04 / 1.6) / std::sqrt(2 * pi * 0.512), 3e-3));
  CHECK(last(diffusing("-x", "0.5", "kind = 'passage', until = 1, target = 't > 700'"), "mean_time") ==
        near(700, 1e-6));
}

TEST_CASE("the few paths that an absorbing wall has left have their own mean") {
  // The slowest mode is exp(-10 x) sin(pi x).
  const Result result =
      diffusing("-1", "0.05", "kind = 'density', times = [8]", unit_box("absorbing") + "start.at = 0.5");
  const double edge = std::exp(-10);
  CHECK(last(result, "mean") == near(20 / (100 + pi * pi) + edge / (1 + edge), 1e-3));
  CHECK(last(result, "mass") ==
        near(2 * pi * (1 + edge) / (100 + pi * pi) * std::exp(5 - 8 * (5 + 0.05 * pi * pi)), 0.01));
}

TEST_CASE("with noise in the velocity only, the equilibrium is Gibbs's law, and escape takes Kramers' time") {
  const Result settled = in_plane("'y', '-4*x - 0.3*y'", "[[0, 0], [0, 0.6]]", "kind = 'equilibrium'");
  CHECK(relative_error(values(settled, "fokker_planck", "covariance"), Vector{0.5, 0, 0, 2}) < 1e-3);
  CHECK(last(in_plane("'y', '-x^3 - y'", "[[0, 0], [0, 0.5]]", "kind = 'equilibrium'"), "covariance") ==
        near(0.5, 1e-3));
  // From 40,000 simulated paths: 907 +- 5.
  const Result escape =
      in_plane("'y', 'x - x^3 - 0.5*y'", "[[0, 0], [0, 0.025]]", "kind = 'passage', times = [100], target = 'x >= 1'",
               "start.at = [-1, 0]\ngrid.tolerance = 0.05");
  CHECK(last(escape, "mean_time") == near(907, 0.03));
}

TEST_CASE("a singular covariance or diffusion may be typed to six digits, but no worse") {
  const auto rounded = [](const char* entry) { return fmt::format("[[0.333333, {0}], [{0}, 0.666667]]", entry); };
  const Result result = in_plane("'-x', '-y'", rounded("0.471406"), "kind = 'density', times = [0.5]",
                                 "start = { at = 0, std = 1 }\ngrid.tolerance = 0.01");
  CHECK(values(result, "fokker_planck", "covariance")[1] == near(0.471405 * (1 - std::exp(-1)), 1e-3));
  const auto lms = [&](const char* entry) {
    return "question.kind = 'stability'\nmodel = { kind = 'lms', covariance = " + rounded(entry) + " }";
  };
  CHECK(scalar(answer(lms("0.471406")), "exact", "max_rate") == near(2.0 / 3, 1e-5));
  CHECK_MENTIONS(refusal(lms("0.472")), "positive semidefinite");
}

}  // namespace
}  // namespace sgdcast::testing
