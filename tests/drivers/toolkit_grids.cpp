// The installed entry points for grids, and the names that they give.
#include "sgdcast/chain.hpp"
#include "sgdcast/hermite.hpp"
#include "support.hpp"
#include "toolkit/grids.hpp"

namespace sgdcast::testing {
namespace {

// w' = (1 - rate^2) w + rate z, with z uniform on (-1, 1). The jump is not in proportion to the rate.
struct Pulled final : UpdateChain {
  double decay = 0;

  size_t dimension() const override { return 1; }
  double rate(double update) const override { return 0.5 / (1 + decay * update); }
  bool has_constant_rate() const override { return decay == 0; }
  Draws draws(double /*count*/, size_t longest) const override {
    return {Vector(longest, 1.0 / longest), [](double rate, View state, Span jumps) {
              for (size_t k = 0; k < jumps.size(); ++k)
                jumps[k] = rate * ((2 * k + 1.0) / jumps.size() - 1 - rate * state[0]);
            }};
  }
};

TEST_CASE("a user's chain needs no diffusion, and its jumps need not scale with the rate") {
  Pulled chain;
  CHECK(values(solve_density(chain, {{0}}), "exact", "covariance")[0] == near(0.25 / 3 / (1 - square(0.75)), 1e-3));
  chain.decay = 0.02;
  double mean = 2;
  double variance = 0;
  for (int t = 1; t <= 20; ++t) {
    const double keep = 1 - square(chain.rate(t));
    mean *= keep;
    variance = square(keep) * variance + square(chain.rate(t)) / 3;
  }
  const Result result = solve_density(chain, {{2}, {}, {20}});
  CHECK(result.warnings.empty());
  CHECK(values(result, "exact", "mean")[0] == near(mean, 1e-3));
  CHECK(values(result, "exact", "covariance")[0] == near(variance, 1e-3));
}

TEST_CASE("the entry points name problem keys in their errors") {
  try {
    solve_density(Pulled(), {{5}, {}, {1}}, {.bounds = {{0, 1}}});
    FAIL("it was accepted");
  } catch (const InputError& error) {
    CHECK(error.key() == "start.at");
    CHECK_MENTIONS(error.what(), "outside grid.bounds");
  }
  CHECK_MENTIONS(refusal([] { solve_density(Pulled(), {{0}, {}, {1.5}}); }), "must be whole");
  CHECK_MENTIONS(refusal([] { expand_equilibrium({{{0, 1}, {1}}, 0.1}); }), "zero and falling");
  CHECK_MENTIONS(refusal([] { expand_equilibrium({{{0, -1}, {1}}, 0.1, 0, 17}); }), "at most 16");
}

TEST_CASE("the lowest order of the series is the normal law of variance rate <H^2> / 2R") {
  const Result result = expand_equilibrium({.jump_moments = {{0, -2}, {3}}, .rate = 0.1, .centre = 1, .order = 0});
  CHECK(values(result, "perturbation", "mean")[0] == near(1, 1e-12));
  CHECK(values(result, "perturbation", "covariance")[0] == near(0.075, 1e-12));
}

TEST_CASE("a summary becomes the estimate and the warnings") {
  const auto stored = [](const Summary& summary) {
    Result result{{Group{"exact"}}};
    result.warnings = store(result.groups[0], PassageSolution{{{0.5}, {0.1}, 0.1, 2, 1}, summary}, {{0}, {}, {1}}, {});
    return result;
  };
  CHECK(stored({Stop::converged, 1e-4}).warnings.empty());
  CHECK(stored({Stop::converged, 1e-4, true}).warned("domain_too_small"));
  CHECK_MENTIONS(stored({Stop::out_of_effort, 2e-3}).warnings.at(0).text, "work limit");
  CHECK_MENTIONS(stored({Stop::stalled, 2e-3}).warnings.at(0).text, "did not lower it");
  CHECK_THROWS_WITH_AS(stored({Stop::out_of_effort, 0.2}), doctest::Contains("error would be"), SolverError);
  CHECK_THROWS_WITH_AS(stored({.error = 1e-4, .model_error = 0.2}), doctest::Contains("averages"), SolverError);
  CHECK(scalar(stored({.error = 1e-4, .model_error = 2e-4}), "exact", "error_estimate") == near(3e-4, 1e-12));
}

}  // namespace
}  // namespace sgdcast::testing
