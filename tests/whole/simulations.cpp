// Default simulations of diffusions, where a plain one would be biased by its step or its length.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result simulated(const std::string& drift, const std::string& diffusion, const std::string& rest) {
  return answer("model = { kind = 'diffusion', state = ['x'], drift = ['" + drift + "'], diffusion = [['" + diffusion +
                "']] }\nquestion.methods = ['simulation']\n" + rest);
}

void check_within_errors(const Result& result, const std::string& variable, double truth) {
  const double error = values(result, "simulation", variable + "_stderr").back();
  CHECK(error < 0.1 * truth);
  CHECK(std::abs(values(result, "simulation", variable).back() - truth) < 4 * error);
}

TEST_CASE("the step suits a drift that is flat at the start and steep where the runs go") {
  const Result result =
      simulated("-x^3", "1", "start.at = 0\nquestion.kind = 'curve'\nquestion.times = [20]\nsimulation.runs = 4000");
  // The density is exp(-x^4/4).
  check_within_errors(result, "covariance", 2 * std::tgamma(0.75) / std::tgamma(0.25));
}

TEST_CASE("many updates of one weight at once are those of the general loop") {
  const std::string problem =
      "model = { kind = 'lms', eigenvalues = [3], noise_variance = 0.2 }\nstart.at = 1\nsimulation.runs = 70\n"
      "question = { kind = 'curve', times = [1, 20, 301], methods = ['simulation'] }\n"
      "rule.learning_rate = '0.05/(1 + t/90)'\n";
  CHECK(relative_error(values(answer(problem), "simulation", "mean_square"),
                       values(answer(problem + "rule.clip_norm = 1e100"), "simulation", "mean_square")) < 1e-12);
}

TEST_CASE("a moment that does not exist is not given the value of a sample") {
  const Result line = answer(
      "model = { kind = 'lms', eigenvalues = [1], noise_variance = 1 }\nrule.learning_rate = 0.4\n"
      "question = { kind = 'equilibrium', methods = ['exact', 'simulation'] }\ngrid.tolerance = 0.02");
  for (size_t k = 0; k < 8; ++k)
    CHECK((values(line, "simulation", "moment")[k] == inf) == (k + 1 >= scalar(line, "exact", "tail_exponent")));
  // The second weight has a noise of its own, and the first is not stable in the mean square: 0.04 + 1.21 > 1.
  const Result apart = answer(
      "model = { kind = 'custom', state = ['a', 'b'], update = ['e - (0.8 + 1.1*f)*a', 'e - b'], random = { e.law = "
      "'normal', f.law = 'normal' } }\nrule.learning_rate = 1\nquestion = { kind = 'equilibrium', methods = "
      "['simulation'] }");
  CHECK(values(apart, "simulation", "covariance")[0] == inf);
  CHECK(apart.warned("heavy_tail"));
  check_within_errors(apart, "covariance", 1);
}

TEST_CASE("a variance that a few runs carry is left out") {
  const std::string bent =
      "model = { kind = 'custom', state = ['w'], update = ['e + sin(w)/10 - f^2*w'], random = { e.law = 'normal', "
      "f.law = 'normal' } }\nquestion = { kind = 'equilibrium', methods = ['simulation'] }\nrule.learning_rate = ";
  const Result heavy = answer(bent + "0.8");
  CHECK(heavy.warned("heavy_tail"));
  CHECK(heavy.at("simulation").find("covariance") == nullptr);
  CHECK(answer(bent + "0.05").warnings.empty());
}

TEST_CASE("a tail that fills slowly has no simulated variance") {
  // Along the valley the density is (1 + u^2)^(-pull/2), and its variance is 1/(pull - 3) or infinite.
  const auto valley = [](double pull, double turn) {
    const std::string u = fmt::format("({}*x + {}*y)", std::cos(turn), std::sin(turn));
    const std::string along = fmt::format("(-{}*{}/(1 + {}^2))", pull, u, u);
    const std::string across = fmt::format("({}*x - {}*y)", std::sin(turn), std::cos(turn));
    return answer(
        fmt::format("model = {{ kind = 'diffusion', state = ['x', 'y'], diffusion = [[1, 0], [0, 1]], drift = "
                    "['{0}*{2} - {1}*{3}', "
                    "'{1}*{2} + {0}*{3}'] }}\nquestion = {{ kind = 'equilibrium', methods = ['simulation'] "
                    "}}\nsimulation.runs = 2000",
                    std::cos(turn), std::sin(turn), along, across));
  };
  for (const double turn : {0.0, 0.6}) {
    const Result slow = valley(2.5, turn);
    CHECK(slow.at("simulation").find("covariance") == nullptr);
    CHECK(slow.at("simulation").find("density") != nullptr);
    CHECK(slow.warned("heavy_tail"));
  }
  check_within_errors(valley(11, pi / 2), "covariance", 1.0 / 8);
}

TEST_CASE("the simulation alone knows which moments of a linear update exist") {
  const std::string lms =
      "model = { kind = 'lms', eigenvalues = [1], noise_variance = 1 }\nrule.learning_rate = 0.4\n"
      "grid.tolerance = 0.02\nquestion = { kind = 'equilibrium', methods = ";
  const double exponent = scalar(answer(lms + "['exact'] }"), "exact", "tail_exponent");
  const Result alone = answer(lms + "['simulation'] }");
  for (size_t k = 0; k < 8; ++k) CHECK((values(alone, "simulation", "moment")[k] == inf) == (k + 1 >= exponent));
  CHECK(alone.warned("heavy_tail"));
}

TEST_CASE("a preconditioned rule has an infinite variance above its own limit") {
  // For two weights that is 2 / (2 + 2), whatever their eigenvalues.
  const std::string lms =
      "model = { kind = 'lms', eigenvalues = [0.1, 7], noise_variance = 1 }\nquestion.kind = 'equilibrium'\n"
      "rule.precondition = 'inverse_hessian'\nrule.learning_rate = ";
  CHECK(values(answer(lms + "0.51"), "simulation", "covariance")[0] == inf);
  CHECK(values(answer(lms + "0.49"), "simulation", "covariance")[0] < inf);
}

TEST_CASE("above the mean-square limit no default method gives a variance") {
  const std::string model = "model = { kind = 'lms', eigenvalues = [0.5, 1], noise_variance = 1 }\n";
  for (const std::string rule : {"rule.momentum = 0.7\n", "rule.momentum = 0.3\nrule.batch_size = 2\n"}) {
    const double limit = scalar(answer(model + rule + "question.kind = 'stability'"), "exact", "max_rate");
    const auto at = [&](double share) {
      return answer(model + rule +
                    fmt::format("rule.learning_rate = {}\nquestion.kind = 'equilibrium'", share * limit));
    };
    const Result above = at(1.001);
    CHECK(above.find("small_noise") == nullptr);
    CHECK(values(above, "simulation", "covariance") == Vector(4, inf));
    CHECK(all_finite(values(at(0.999), "simulation", "covariance")));
  }
}

TEST_CASE("a framework's rule has an infinite variance from the rate at which its exact curve grows") {
  for (const std::string rule :
       {"momentum = 0.7, nesterov = true", "momentum = 0.5, momentum_form = 'buffer', weight_decay = 0.5"}) {
    size_t growing = 0;
    for (const double rate : {0.1, 0.2, 0.4, 0.55}) {
      const std::string problem = fmt::format(
          "model = {{ kind = 'lms', eigenvalues = [1, 1], noise_variance = 1 }}\nstart.at = 0\n"
          "rule = {{ learning_rate = {}, {} }}\nsimulation = {{ runs = 64 }}\n",
          rate, rule);
      const Vector curve =
          values(answer(problem + "question = { kind = 'curve', times = [500, 1000] }"), "exact", "mean_square");
      const bool grows = curve[1] > 2 * curve[0];
      growing += grows ? 1 : 0;
      CHECK((values(answer(problem + "question.kind = 'equilibrium'"), "simulation", "covariance")[0] == inf) == grows);
    }
    CHECK((growing > 0 && growing < 4));
  }
}

TEST_CASE("a mean near zero is judged against the spread, in any dimension") {
  const Result result = answer(
      "model = { kind = 'custom', state = ['a', 'b', 'c', 'd'], update = ['e - a', 'e - b', 'e - c', 'e - d'], "
      "random.e.law = 'normal' }\nrule.learning_rate = 0.05\nstart.at = 0\nquestion = { kind = 'curve', until = 100 }");
  CHECK(result.groups.size() == 2);
  CHECK(result.warnings.empty());
}

TEST_CASE("runs with a heavy tail overrule an approximation that is many times too small") {
  const Result result = answer(
      "model = { kind = 'lms', eigenvalues = [1, 1], noise_variance = 1 }\nstart.at = 0\n"
      "rule = { learning_rate = 0.2, momentum = 0.7 }\nquestion = { kind = 'density', times = [100] }");
  CHECK(result.attributes.at("trusted_method") == "simulation");
}

TEST_CASE("no run steps over a thin target, and a moving one is met where it is") {
  // A drift of 1 covers a distance in that mean time, whatever the noise.
  const std::string passage =
      "start.at = 0\nquestion.kind = 'passage'\nquestion.until = 30\nsimulation.runs = 2000\nquestion.target = ";
  check_within_errors(simulated("1", "0.5", passage + "'abs(x - 2) < 1e-4'"), "mean_time", 2 - 1e-4);
  check_within_errors(simulated("1", "0.5", passage + "'x > 2 - t'"), "mean_time", 1);
}

TEST_CASE("long steps meet a target at any slant, however small, and beyond a wall as the paths do") {
  const auto brownian = [](const std::string& target, const std::string& more) {
    return answer(fmt::format(R"(
      model = {{ kind = 'diffusion', state = ['x', 'y', 'z'], drift = [0, 0, 0], diffusion = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] }}
      question = {{ kind = 'passage', target = '{}', times = [0.5], methods = ['simulation'] }}
      simulation = {{ runs = 10000, time_step = 0.025, max_steps = {})",
                              target, more));
  };
  const auto check_survival = [](const Result& result, double expected) {
    CHECK(std::abs(values(result, "simulation", "survival")[0] - expected) <
          3.5 * values(result, "simulation", "survival_stderr")[0]);
  };
  check_survival(brownian("x + y + z > 0.5*sqrt(3)", "25 }"), std::erf(0.5 / std::sqrt(2)));
  // A ball a quarter of a step's length in radius.
  check_survival(brownian("(x - 0.2)^2 + y^2 + z^2 < 0.05^2", "25 }"), 1 - 0.25 * std::erfc(0.15 / std::sqrt(2)));
  check_within_errors(brownian("x^2 + y^2 + z^2 > 1", "1000 }"), "mean_time", 1.0 / 6);
  const std::string box = "1000 }\ngrid.bounds = [[-0.5, 1], [-1, 1], [-1, 1]]\ngrid.walls = ";
  check_within_errors(brownian("x >= 1", box + "'reflecting'"), "mean_time", 1);
  check_within_errors(brownian("x > 0.99", box + "'periodic'"), "mean_time", 0.5 * 0.99 / 2);
  check_within_errors(brownian("x > 0.99", box + "[['absorbing', 'absorbing'], ['reflecting', 'reflecting'], "
                                                 "['periodic', 'periodic']]"),
                      "hit_probability", 0.5 / 1.49);
}

TEST_CASE("the density of a simulated passage does not depend on how its window falls among the steps") {
  const Result result = simulated("0", "0.5", R"(start.at = 0
    question.kind = 'passage'
    question.target = 'abs(x) > 1'
    question.times = [0.25]
    simulation = { runs = 20000, time_step = 0.04 })");
  double density = 0;
  for (int k = 1; k < 20; k += 2) density += (k % 4 == 1 ? 1 : -1) * pi / 2 * k * std::exp(-square(k * pi) / 32);
  check_within_errors(result, "passage_density", density);
}

TEST_CASE("correlated noise leaves a box evenly filled") {
  const Result result = answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y'], drift = [0, 0], diffusion = [[1, 0.7], [0.7, 1]] }
    question = { kind = 'density', times = [2], regions = ['x < 0.2 and y < 0.2'], methods = ['simulation'] }
    start.at = 0.5
    grid = { bounds = [[0, 1], [0, 1]], walls = 'reflecting' }
    simulation.runs = 5000)");
  check_within_errors(result, "region_mass", 0.04);
}

TEST_CASE("the step shrinks with the standard error where the noise jumps") {
  const Result result = simulated("0", "if(x < 0, 1, 0.2)", R"(start.at = 0.5
    question.kind = 'density'
    question.times = [10]
    question.regions = ['x < 0']
    grid = { bounds = [[-1, 1]], walls = 'reflecting' }
    simulation.runs = 10000)");
  check_within_errors(result, "region_mass", 1.0 / 6);
}

TEST_CASE("an equilibrium waits until the runs have crossed between wells") {
  check_within_errors(simulated("x - x^3", "0.12",
                                "start.at = 1\nquestion.kind = 'equilibrium'\nquestion.regions = ['x > 0']\n"
                                "simulation.runs = 500"),
                      "region_mass", 0.5);
}

}  // namespace
}  // namespace sgdcast::testing
