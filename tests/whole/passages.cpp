// First-passage laws, against closed forms, quadrature and the true update.
#include <fmt/format.h>

#include "problem/node.hpp"
#include "sgdcast/random.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("a passage in two dimensions, on trimmed bounds and extrapolated, is that of its one relevant axis") {
  const std::string question =
      "question = { kind = 'passage', target = 'x > 0.7', times = [3, 20], methods = ['fokker_planck'] }\n";
  const Result plane = answer(question +
                              "model = { kind = 'diffusion', state = ['x', 'y'], drift = ['x - x^3', 'x - y'], "
                              "diffusion = [[0.2, 0], [0, 0.1]] }\nstart.at = [-1, 0]");
  const Result line = answer(question +
                             "model = { kind = 'diffusion', state = ['x'], drift = ['x - x^3'], diffusion = [[0.2]] }\n"
                             "start.at = -1\ngrid.tolerance = 1e-5");
  CHECK(plane.warnings.empty());
  for (const char* name : {"mean_time", "survival", "quantile"}) {
    CHECK(relative_error(values(plane, "fokker_planck", name), values(line, "fokker_planck", name)) <
          3 * scalar(plane, "fokker_planck", "error_estimate"));
  }
}

TEST_CASE("Brownian motion leaves a ball as the series of its modes says") {
  const Result result = answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y', 'z'], drift = ['0', '0', '0'], diffusion = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] }
    start.at = 0
    question = { kind = 'passage', target = 'x^2 + y^2 + z^2 > 1', times = [0.1], methods = ['fokker_planck'] }
    grid = { bounds = [[-1.1, 1.1], [-1.1, 1.1], [-1.1, 1.1]], walls = 'reflecting', tolerance = 0.01 })");
  double survival = 0;
  for (int n = 1; n < 9; ++n) survival += (n % 2 == 1 ? 2 : -2) * std::exp(-0.1 * square(n * pi));
  const double error = scalar(result, "fokker_planck", "error_estimate");
  CHECK(result.warnings.empty());
  CHECK(scalar(result, "fokker_planck", "mean_time") == near(1.0 / 6, error));
  CHECK(values(result, "fokker_planck", "survival")[0] == near(survival, error));
}

TEST_CASE("a passage does not meet a periodic force in one phase") {
  const auto survival = [](const std::string& force) {
    const Result result = diffusing(force + " - x", "0.5", "kind = 'passage', target = 'x > 1', times = [4, 8]",
                                    "start.at = 0\ngrid = { bounds = [[-3, 1.5]], walls = 'reflecting', cells = 32 }");
    return values(result, "fokker_planck", "survival")[0];
  };
  // So fast a force moves a path by under 0.01.
  CHECK(survival("cos(32*pi*t)*(t < 8)") == near(survival("0"), 0.02));
}

TEST_CASE("a walk of steps +1 and -1 arrives as the gambler's ruin says") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['x'], random = { x = { law = 'choice', values = [-1, 1] } } }
    rule.learning_rate = 1
    start.at = 1
    question = { kind = 'passage', target = 'abs(w) > 3.5', times = [2, 3, 5], methods = ['exact', 'simulation'] }
    simulation.runs = 20000)");
  CHECK(scalar(result, "exact", "mean_time") == near(15, 1e-3));
  CHECK(relative_error(values(result, "exact", "survival"), Vector{1, 7.0 / 8, 7.0 / 8 - 4.0 / 32}) < 1e-12);
  CHECK(standard_errors(result.at("simulation"), result.at("exact"), "mean_time") < 4);
}

TEST_CASE("a target beyond the chain's reach is reported, though the diffusion finds it") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['x - w'], random = { x = { law = 'choice', values = [-1, 1] } } }
    rule.learning_rate = 0.3
    question = { kind = 'passage', target = 'w > 1.2', until = 10, methods = ['exact', 'fokker_planck'] })");
  CHECK(scalar(result, "exact", "mean_time") == inf);
  CHECK(scalar(result, "fokker_planck", "mean_time") < 1e3);
  CHECK(result.warned("unreachable"));
}

TEST_CASE(
    "without bounds, a weak drift has its finite mean time, none has an infinite one, and a rare escape converges") {
  const std::string passage = "kind = 'passage', times = [0.5, 2, 5], target = ";
  CHECK(scalar(diffusing("0.001", "0.5", passage + "'x > 1'"), "fokker_planck", "mean_time") == near(1000, 3e-3));
  const Result free = diffusing("0", "0.5", passage + "'x > 1'");
  CHECK(scalar(free, "fokker_planck", "mean_time") == inf);
  CHECK(values(free, "fokker_planck", "survival")[1] == near(std::erf(0.5), 2e-3));
  CHECK(scalar(diffusing("-1", "0.5", passage + "'x > 1'"), "fokker_planck", "hit_probability") ==
        near(std::exp(-2), 5e-3));
  const Result rare = diffusing("-x", "0.5", passage + "'x > 5'");
  CHECK(scalar(rare, "fokker_planck", "mean_time") == near(2.60698e10, 1e-3));  // By quadrature.
  CHECK(rare.warnings.empty());
}

TEST_CASE("by default runs end at the last time if an escape is out of their reach, and the stored problem says so") {
  const std::string cold = R"(
    model = { kind = 'diffusion', state = ['x'], drift = ['x - x^3'], diffusion = [[0.015]] }
    question = { kind = 'passage', target = 'x < -0.8', until = 10 }
    start.at = 1
  )";
  const Result result = answer(cold);
  CHECK(result.warned("not_converged"));
  const double steps = parse_toml(result.attributes.at("problem"), "stored").find("simulation.max_steps")->number;
  CHECK(steps * scalar(result, "simulation", "time_step") == near(11.5, 0.01));
  CHECK(values(result, "simulation", "survival").back() == 1);
  CHECK(answer(cold + "simulation.max_steps = 5000").attributes.at("problem").find("max_steps = 5000") !=
        std::string::npos);
}

TEST_CASE("by default runs go on to their end if few arrive since a wall absorbs the rest") {
  const Result result = answer(R"(
    model = { kind = 'diffusion', state = ['x'], drift = [0], diffusion = [[0.5]] }
    question = { kind = 'passage', target = 'x >= 1', until = 0.1 }
    grid = { bounds = [[0, 1]], walls = 'absorbing' }
    start.at = 0.08)");
  CHECK(result.warnings.empty());
  CHECK(scalar(result, "simulation", "hit_probability") == near(0.08, 0.4));
}

TEST_CASE("a method that stops before all runs arrive gives no mean time, and the answer takes it from one that has") {
  // Each update arrives with the chance 0.01.
  const std::string lottery = R"(
    model = { kind = 'custom', state = ['w'], update = ['x - w'], random.x = { law = 'choice', values = [0, 1], probabilities = [0.99, 0.01] } }
    question = { kind = 'passage', target = 'w > 0.5', until = 10, methods = ['exact', 'simulation'] }
  )";
  const Result short_runs = answer(lottery + "rule.learning_rate = 1\nsimulation.max_steps = 50");
  const Group& runs = short_runs.at("simulation");
  CHECK(runs.find("mean_time") == nullptr);
  CHECK(runs.find("hit_probability") == nullptr);
  CHECK(runs.at("hit_probability_at_least").values[0] == near(1 - std::pow(0.99, 50), 0.15));
  CHECK(runs.at("level").values == Vector{0.1, 0.25});
  CHECK(short_runs.warned("not_converged"));
  CHECK_FALSE(short_runs.warned("methods_disagree"));

  const Result falling = answer(lottery + "rule.learning_rate = '1 - t/(t + 1e5)'");
  CHECK(falling.at("exact").find("mean_time") == nullptr);
  CHECK(values(falling, "exact", "survival").back() == near(std::pow(0.99, 10), 1e-3));
  CHECK(scalar(falling, "simulation", "mean_time") == near(100, 0.15));
  CHECK_MENTIONS(summary_text(falling), "The mean time to the target is");
}

TEST_CASE("a mean time that grows with the bounds is left out") {
  // The weight exp(-potential) falls as x^-0.9, so its integral, and with it the mean time, is infinite.
  const Result result =
      diffusing("-0.9*x/(1 + x^2)", "1", "kind = 'passage', until = 10, target = 'x < 0'", "start.at = 1");
  CHECK(result.at("fokker_planck").find("mean_time") == nullptr);
  CHECK(result.warned("domain_too_small"));
  CHECK_MENTIONS(summary_text(result), "By t = 10");
}

TEST_CASE("Brownian motion arrives for sure, with no mean time, however far the bounds are widened") {
  const Result result = diffusing("0", "0.5", "kind = 'passage', times = [0.1, 0.5, 2, 10], target = 'x >= 1'");
  CHECK(scalar(result, "fokker_planck", "mean_time") == inf);
  CHECK(scalar(result, "fokker_planck", "hit_probability") == near(1, 1e-6));
  CHECK(result.warnings.empty());
}

TEST_CASE("wherever the coefficients jump, the mean time errs by under three times its estimate") {
  for (size_t trial = 0; trial < 20; ++trial) {
    Random random(trial, 0);
    const double place = 0.1 + 0.8 * random.uniform();
    const std::array<double, 2> drift{0.2 + random.uniform(), -random.uniform()};
    const std::array<double, 2> diffusion{0.2, trial % 2 == 0 ? 0.2 : 0.1 + 0.3 * random.uniform()};
    // The slope v = -T' obeys D v' = 1 - drift v, and is 1/drift everywhere below the jump.
    const double pull = drift[1] / diffusion[1];
    const double exact = place / drift[0] + (1 - place) / drift[1] -
                         (1 / drift[0] - 1 / drift[1]) * std::expm1(-pull * (1 - place)) / pull;
    const auto formula = [&](View sides) { return fmt::format("if(x < {}, {}, {})", place, sides[0], sides[1]); };
    const Result result =
        diffusing(formula(drift), formula(diffusion), "kind = 'passage', times = [2], target = 'x > 1'");
    CAPTURE(trial);
    CHECK(result.warnings.empty());
    CHECK(scalar(result, "fokker_planck", "mean_time") ==
          near(exact, 3 * scalar(result, "fokker_planck", "error_estimate")));
  }
}

TEST_CASE("a geometric Brownian motion stays above zero, and arrives after ln(b/a) / (drift - diffusion)") {
  const Result result =
      diffusing("0.1*x", "0.02*x^2", "kind = 'passage', times = [10], target = 'x > 3'", "start.at = 1");
  CHECK(scalar(result, "fokker_planck", "mean_time") == near(std::log(3) / 0.08, 1e-3));
  CHECK(result.warnings.empty());
}

TEST_CASE("a natural bound traps paths exactly when Feller's test says so") {
  const auto passing = [](const char* drift, const char* diffusion, const std::string& target, const char* name) {
    const Result result =
        diffusing(drift, diffusion, "kind = 'passage', times = [1], target = '" + target + "'", "start.at = 0.3");
    CHECK(result.warnings.empty());
    return scalar(result, "fokker_planck", name);
  };
  CHECK(passing("0", "0.5*x*(1 - x)", "x >= 0.9", "hit_probability") == near(1.0 / 3, 3e-3));
  CHECK(passing("0", "0.5*x*(1 - x)", "x >= 1 or x <= 0", "mean_time") ==
        near(-2 * (0.3 * std::log(0.3) + 0.7 * std::log(0.7)), 3e-3));
  CHECK(passing("0.04*x", "0.08*x^2", "x >= 0.6", "hit_probability") == near(std::sqrt(0.5), 3e-3));
  CHECK(passing("0.1*x", "0.08*x^2", "x >= 0.6", "mean_time") == near(std::log(2) / 0.02, 3e-3));
  CHECK(passing("0.3", "x", "x >= 1.8", "mean_time") == near(5, 3e-3));
  CHECK(diffusing("-0.1*x", "0.08*x^2", "kind = 'passage', times = [1], target = 'x <= 0'", "start.at = 1")
            .warned("unreachable"));
}

TEST_CASE("a guessed wall that would trap paths does not spoil the mean time") {
  const Result result = answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y'], drift = ['1', '0.2'], diffusion = [[0.3, 0.2], [0.2, 0.4]] }
    question = { kind = 'passage', target = 'x + 2*y >= 3', times = [2, 10], methods = ['fokker_planck'] }
    grid.tolerance = 0.05)");
  CHECK(scalar(result, "fokker_planck", "mean_time") == near(3 / 1.4, 0.05));
  CHECK(scalar(result, "fokker_planck", "hit_probability") == 1);
}

TEST_CASE("the exact chain follows a rate that changes after the last time, vanishes, or never settles") {
  for (const char* rate : {"if(t < 300, 0.01, 0.4)", "0.3*0.9^t", "0.4 + 0.1*sin(t)"}) {
    CAPTURE(rate);
    const Result result = answer(fmt::format("rule.learning_rate = '{}'\n", rate) + R"(
      model = { kind = 'custom', state = ['w'], update = ['e - w'], random = { e = { law = 'normal' } } }
      question = { kind = 'passage', target = 'w > 0.7', times = [10], methods = ['exact', 'simulation'] }
      simulation = { runs = 4000, max_steps = 2000 }
      grid.tolerance = 0.01)");
    // Where the rate vanishes some runs never arrive, which a simulation cannot know.
    const bool all_arrive = scalar(result, "exact", "mean_time") < inf;
    CHECK((result.at("simulation").find("mean_time") != nullptr) == all_arrive);
    const double exact = scalar(result, "exact", all_arrive ? "mean_time" : "hit_probability");
    const std::string name = all_arrive ? "mean_time" : "hit_probability_at_least";
    const double simulated = scalar(result, "simulation", name);
    CHECK(std::abs(exact - simulated) < 4 * scalar(result, "simulation", name + "_stderr") + 0.01 * simulated);
    for (const Warning& warning : result.warnings) CHECK_MENTIONS(warning.text, "simulated runs");
  }
}

TEST_CASE("a mean time feels a band that is a five-hundredth of the way wide") {
  // Without drift it is the integral of (1 - x) / D, from the reflecting wall to the target.
  const Result result =
      diffusing("0", "if(abs(x - 0.6137) < 0.001, 0.002, 1)", "kind = 'passage', until = 1, target = 'x >= 1'",
                "start.at = 0.01\ngrid = { bounds = [[0, 1.01]], walls = 'reflecting' }");
  CHECK(scalar(result, "fokker_planck", "mean_time") == near(0.49995 + (1 - 0.6137) * 0.002 * 499, 3e-3));
}

}  // namespace
}  // namespace sgdcast::testing
