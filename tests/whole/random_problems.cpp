// Properties of problems drawn from a fixed seed.
#include <fmt/format.h>

#include "sgdcast/random.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

std::string random_rule(Random& random) {
  const auto any = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random.below(choices.size())];
  };
  std::string rule =
      fmt::format("learning_rate = '{}{}'\n", 0.01 + 0.03 * random.uniform(), any({"", " * (1 + sin(t)/2)"}));
  rule += any({"", "momentum = 0.6\n", "momentum = 'optimal'\n", "momentum = 'adaptive'\nmomentum_ramp = true\n",
               "momentum = -0.2\nprecondition = 'inverse_hessian'\n"});
  rule += any({"", "batch_size = 3\n", "batch_size = '1 + t/5'\n"});
  if (random.below(2) == 0) rule += fmt::format("anneal.after = {}\n", random.below(10));
  if (random.below(2) == 0) rule += fmt::format("average_after = {}\n", random.below(10));
  return rule;
}

TEST_CASE("on random data under random rules, exact agrees with simulation") {
  Random random(0, 0);
  for (int trial = 0; trial < 60; ++trial) {
    const size_t columns = 2 + random.below(4);
    std::string rows;
    for (size_t k = 0; k < 12 * columns; ++k)
      rows +=
          fmt::format("{}{:.3f}{},", k % columns == 0 ? "[" : "", random.normal(), (k + 1) % columns == 0 ? "]" : "");
    const std::string toml = fmt::format(
        "model = {{ kind = 'least_squares', data = [{}] }}\nstart = {{ at = 'cos(i)', std = 0.2 }}\n"
        "question = {{ kind = 'curve', times = [4, 15], methods = ['exact', 'simulation'] }}\n"
        "simulation = {{ runs = 20000, seed = {} }}\n[rule]\n{}",
        rows, trial, random_rule(random));
    INFO(toml);
    const Result result = answer(toml);
    for (const char* name : {"mean", "mean_square", "excess_loss"})
      CHECK(standard_errors(result.at("simulation"), result.at("exact"), name) < 4.5);
  }
}

}  // namespace
}  // namespace sgdcast::testing
