#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result plane(const std::string& drift, const std::string& diffusion, const std::string& from, const std::string& to) {
  return answer(
      fmt::format("model = {{ kind = 'diffusion', state = ['x', 'y'], drift = [{}], diffusion = {} }}\n"
                  "start.at = {}\nquestion = {{ kind = 'action', to = {} }}",
                  drift, diffusion, from, to));
}

Result line(const std::string& update, const std::string& draws, double to, const std::string& rule = "") {
  return answer(
      fmt::format("model = {{ kind = 'custom', state = ['w'], update = ['{}'], random = {{ {} }} }}\n"
                  "question = {{ kind = 'action', to = {} }}\nfokker_planck.diffusion = 'variance'\n"
                  "[rule]\nlearning_rate = 0.1\n{}",
                  update, draws, to, rule));
}

void check_action(const Result& result, const char* method, double truth) {
  CHECK(std::abs(scalar(result, method, "action") / truth - 1) <=
        std::max(2 * scalar(result, method, "error_estimate"), 1e-5));
  CHECK(scalar(result, method, "error_estimate") <= 1e-3);
}

TEST_CASE("a drift across the potential's level lines bends the path and leaves the action") {
  const std::string white = "[[0.1, 0], [0, 0.1]]";
  check_action(plane("'x - x^3 - 3*y', '3*(x^3 - x) - y'", white, "[-1, 0]", "[0, 0]"), "fokker_planck", 2.5);
  check_action(plane("'-x - 2*y', '2*x - y'", white, "[0, 0]", "[1, 0]"), "fokker_planck", 5);
}

TEST_CASE("the units of the state do not matter, and the way down is free") {
  check_action(plane("'-x', '-10*y'", "[[1e-8, 0], [0, 1e6]]", "[0, 0]", "[1e-4, 1e3]"), "fokker_planck", 5.5);
  CHECK(scalar(plane("'-x', '-3*y'", "[[1, 0], [0, 1]]", "[1, 1]", "[0, 0]"), "fokker_planck", "action") < 1e-5);
}

TEST_CASE("the way between two minima goes round the summit between them, in any number of dimensions") {
  check_action(plane("'x*(1 - x^2 - y^2)', 'y*(0.96 - x^2 - y^2)'", "[[0.01, 0], [0, 0.01]]", "[1, 0]", "[-1, 0]"),
               "fokker_planck", 25 * (1 - square(0.96)));
  // Of five ways round, only that by the last axis is open.
  const Result result = answer(
      "model = { kind = 'diffusion', state = ['a', 'b', 'c', 'd', 'e', 'f'], drift = ['a*(1 - a^2 - f^2)', '-b', '-c', "
      "'-d', '-e', 'f*(0.8 - a^2 - f^2)'], diffusion = [[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], "
      "[0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1]] }\nstart.at = [1, 0, 0, 0, 0, 0]\n"
      "question = { kind = 'action', to = [-1, 0, 0, 0, 0, 0] }");
  check_action(result, "fokker_planck", (1 - square(0.8)) / 4);
}

TEST_CASE("a thin barrier between the first chords is not missed") {
  const Result result = plane("'-x - 20*exp(-((x - 0.4)/0.003)^2)', '-y'", "[[1, 0], [0, 1]]", "[0, 0]", "[1, 0]");
  CHECK(scalar(result, "fokker_planck", "action") == near(0.5 + 0.06 * std::sqrt(pi), 2e-3));
}

TEST_CASE("Maier and Stein's path leaves the axis only above their threshold") {
  const auto action = [](int k) {
    return scalar(
        plane(fmt::format("'x - x^3 - {}*x*y^2', '-(1 + x^2)*y'", k), "[[0.5, 0], [0, 0.5]]", "[-1, 0]", "[0, 0]"),
        "fokker_planck", "action");
  };
  CHECK(action(3) == near(0.5, 1e-3));
  CHECK(action(10) == near(0.34, 1e-3));
}

TEST_CASE("true SGD has the action of its own noise") {
  // Under coin flips the momentum solves ln cosh p = w p, and the action is its integral over w.
  double by_parts = 0;
  constexpr int steps = 2000;
  for (int k = 0; k < steps; ++k) by_parts += std::log(std::cosh(2 * (k + 0.5) / steps)) / (k + 0.5);
  const double reach = std::log(std::cosh(2)) / 2;
  const std::string coin = "e = { law = 'choice', values = [-1, 1] }";
  check_action(line("e - w", coin, reach), "exact", (2 * reach - by_parts) / 0.1);
  const Result batched = line("e - w", coin, reach, "batch_size = 3");
  check_action(batched, "exact", 3 * (2 * reach - by_parts) / 0.1);
  check_action(batched, "fokker_planck", 3 * square(reach) / 0.1);
  // For LMS, E exp(p H) = (1 + 2 p w - p^2)^(-1/2), which is one at p = 2 w.
  check_action(line("x * (n - x*w)", "x = { law = 'normal' }, n = { law = 'normal' }", 0.9), "exact", 0.81 / 0.1);
}

TEST_CASE("where one long jump is cheaper than small steps, true SGD has no action") {
  // From zero, x n has the tail exp(-|x n|), so a jump to 2 costs 2 / rate, and the climb 4 / rate.
  const Result result = line("x * (n - x*w)", "x = { law = 'normal' }, n = { law = 'normal' }", 2);
  CHECK(result.find("exact") == nullptr);
  CHECK_MENTIONS(result.warnings.at(0).text, "single long jump, at an exponent of at most 20,");
  // A tail that stays the same never makes a jump cheaper.
  CHECK(line("e - w", "e = { law = 'exponential' }", 20).find("exact") != nullptr);
}

TEST_CASE("noise that is too weak, too wild or singular gives no action") {
  const Result weak = line("e - w", "e = { law = 'uniform', low = -1, high = 1 }", 1.2);
  CHECK(scalar(weak, "exact", "action") == inf);
  CHECK(weak.warned("unreachable"));
  for (const char* update : {"e^3 - w", "exp(e) - exp(0.5) - w"})
    CHECK(line(update, "e = { law = 'normal' }", 2).find("exact") == nullptr);
  CHECK_MENTIONS(refusal([] { plane("'y', '-x - y'", "[[0, 0], [0, 1]]", "[0, 0]", "[1, 0]"); }), "singular");
}

}  // namespace
}  // namespace sgdcast::testing
