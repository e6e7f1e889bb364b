// Densities that turn, cross a barrier or drain away, against closed forms.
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

}  // namespace
}  // namespace sgdcast::testing
