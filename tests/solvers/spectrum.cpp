// Spectra, against closed forms.
#include <numeric>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

const std::string method = "fokker_planck";

Result modes_of(const std::string& drift, const std::string& diffusion, const std::string& keys,
                const std::string& more = "") {
  return diffusing(drift, diffusion, "kind = 'spectrum', " + keys, more);
}

void check_rates(const Result& result, const std::string& name, const Vector& exact) {
  const Vector& rates = values(result, name, "decay_rate");
  REQUIRE(rates.size() == exact.size());
  CHECK_FALSE(result.warned("under_resolved"));
  for (size_t k = 0; k < rates.size(); ++k)
    CHECK(rates[k] == near(exact[k], scalar(result, name, "error_estimate") + 1e-6));
}

TEST_CASE("an Ornstein-Uhlenbeck process has whole rates and Hermite's functions") {
  const Result result = modes_of("-x", "1", "modes = 3");
  check_rates(result, method, {1, 2, 3});
  const Vector& x = values(result, method, "x");
  for (size_t k = 0; k < x.size(); ++k) {
    const double second = std::abs(x[k] * x[k] - 1) / std::sqrt(2);
    const double density = std::exp(-x[k] * x[k] / 2) / std::sqrt(2 * pi);
    CHECK(std::abs(std::abs(values(result, method, "right_real")[x.size() + k]) - second * density) < 0.005);
    if (std::abs(x[k]) < 2)
      CHECK(std::abs(std::abs(values(result, method, "left_real")[x.size() + k]) - second) < 0.02);
  }
}

TEST_CASE("high modes reach far beyond the mass") {
  Vector whole(24);
  std::iota(whole.begin(), whole.end(), 1);
  check_rates(modes_of("-x", "1", "modes = 24"), method, whole);
}

TEST_CASE("a target or a wall that absorbs leaves no stationary mode") {
  check_rates(modes_of("-x", "1", "modes = 2, target = 'x > 0'"), method, {1, 3});
  check_rates(modes_of("0", "1", "modes = 2", "[grid]\nbounds = [0, 1]\nwalls = 'absorbing'"), method,
              {pi * pi, 4 * pi * pi});
}

TEST_CASE("a gap of 1e-28 keeps its digits") {
  const double noise = 0.004;
  double barrier = 0;
  double well = 0;
  for (double x = 0.0005; x < 2; x += 0.001) {
    const double height = square(x * x - 1) / 4 / noise;
    barrier += x < 1 ? 0.001 * std::exp(height) : 0;
    well += 0.001 * std::exp(-height);
  }
  check_rates(modes_of("x - x^3", "0.004", "modes = 1"), method, {noise / (barrier * well)});
}

TEST_CASE("the slowest modes of a ring are not the nearest to zero, and their frequencies do not alias") {
  const Result result =
      modes_of("3", "0.2", "modes = 2", "[grid]\nbounds = [0, 6.283185307179586]\nwalls = 'periodic'");
  check_rates(result, method, {0.2, 0.8});
  CHECK(relative_error(values(result, method, "frequency"), Vector{3, 6}) < 1e-3);
}

TEST_CASE("equal rates are all found, with eigenfunctions that are dual to each other") {
  const Result result = answer(
      "model = { kind = 'diffusion', state = ['x', 'y'], drift = ['-x', '-y'], diffusion = [[1, 0], [0, 1]] }\n"
      "question = { kind = 'spectrum', modes = 3 }\ngrid = { tolerance = 0.02, bounds = [[-5, 5], [-5, 5]], walls = "
      "'reflecting' }");
  check_rates(result, method, {1, 1, 2});
  const Vector& x = values(result, method, "x");
  const size_t size = x.size() * x.size();
  for (size_t k = 0; k < 9; ++k) {
    const double overlap = dot(View(values(result, method, "left_real")).subspan(k / 3 * size, size),
                               View(values(result, method, "right_real")).subspan(k % 3 * size, size));
    CHECK(std::abs(overlap * square(x[1] - x[0]) - (k % 4 == 0 ? 1 : 0)) < 1e-4);
  }
}

TEST_CASE("a chain that overshoots has modes that alternate") {
  const Result result = answer(
      "model = { kind = 'custom', state = ['w'], loss = 'w^2/2 - e*w', random.e.law = 'normal' }\n"
      "rule.learning_rate = 1.8\nquestion = { kind = 'spectrum', modes = 2, methods = ['exact'] }");
  check_rates(result, "exact", {-std::log(0.8), -2 * std::log(0.8)});
  CHECK(relative_error(values(result, "exact", "frequency"), Vector{pi, 0}) < 1e-9);
}

TEST_CASE("a mode in the continuum of a heavy tail is stored with a warning") {
  const Result result = answer(
      "model = { kind = 'lms', eigenvalues = [1], noise_variance = 1 }\nrule.learning_rate = 0.3\n"
      "question = { kind = 'spectrum', modes = 2, methods = ['fokker_planck'] }");
  CHECK(values(result, method, "decay_rate")[0] == near(0.3, 1e-3));
  CHECK(result.warned("domain_too_small"));
}

TEST_CASE("a spectrum that does not exist, or whose names are taken, is refused") {
  const std::string asked = "question.kind = 'spectrum'\nmodel.kind = 'diffusion'\nmodel.diffusion = [[1]]\n";
  CHECK_MENTIONS(refusal(asked + "model.state = ['x']\nmodel.drift = ['sin(t) - x']"), "change with t");
  CHECK_MENTIONS(refusal(asked + "model.state = ['mode']\nmodel.drift = ['-mode']"), "name of a result");
  CHECK_MENTIONS(refusal(asked + "model.state = ['x']\nmodel.drift = ['-x']\nquestion.target = 'x > t'"),
                 "depend on t");
  CHECK_THROWS_AS(modes_of("x", "1", "modes = 1"), SolverError);
}

}  // namespace
}  // namespace sgdcast::testing
