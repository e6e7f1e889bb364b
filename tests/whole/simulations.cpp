// Default simulations of diffusions, where a plain one would be biased by its step or its length.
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

TEST_CASE("no run steps over a thin target, and a moving one is met where it is") {
  // A drift of 1 covers a distance in that mean time, whatever the noise.
  const std::string passage =
      "start.at = 0\nquestion.kind = 'passage'\nquestion.until = 30\nsimulation.runs = 2000\nquestion.target = ";
  check_within_errors(simulated("1", "0.5", passage + "'abs(x - 2) < 1e-4'"), "mean_time", 2 - 1e-4);
  check_within_errors(simulated("1", "0.5", passage + "'x > 2 - t'"), "mean_time", 1);
}

TEST_CASE("an equilibrium waits until the runs have crossed between wells") {
  check_within_errors(simulated("x - x^3", "0.12",
                                "start.at = 1\nquestion.kind = 'equilibrium'\nquestion.regions = ['x > 0']\n"
                                "simulation.runs = 500"),
                      "region_mass", 0.5);
}

}  // namespace
}  // namespace sgdcast::testing
