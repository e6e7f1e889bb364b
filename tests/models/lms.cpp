// Closed forms of the LMS filter. Equation numbers are those of Orr's thesis.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

// One input of variance 2, noise of variance 1/2, and a start at 1.
constexpr double input = 2;
constexpr double noise = 0.5;

Result filter(std::string_view rule, std::string_view question) {
  return answer(
      fmt::format("model = {{ kind = 'lms', eigenvalues = [{}], noise_variance = {} }}\nstart.at = 1\n"
                  "rule = {{ {} }}\n[question]\n{}",
                  input, noise, rule, question));
}

template <class Function>
Vector over_time(const Result& result, Function function) {
  Vector curve = result.groups[0].at("t").values;
  for (double& value : curve) value = function(value);
  return curve;
}

TEST_CASE("a constant rate follows D.4 exactly, D.12 in continuous time, and simulation agrees") {
  const double rate = 0.05;
  const Result result = filter("learning_rate = 0.05",
                               "kind = 'curve'\nuntil = 60\nmethods = ['exact', 'continuous', 'simulation']\n"
                               "[simulation]\nruns = 50000");
  const double loss = 2 * rate * input - 3 * square(rate * input);
  const double floor = rate * noise / (2 - 3 * rate * input);
  const Vector discrete = over_time(result, [&](double t) { return floor + (1 - floor) * std::pow(1 - loss, t); });
  CHECK(relative_error(values(result, "exact", "mean_square"), discrete) < 1e-14);
  CHECK(relative_error(values(result, "exact", "mean"),
                       over_time(result, [&](double t) { return std::pow(1 - rate * input, t); })) < 1e-14);
  CHECK(relative_error(values(result, "continuous", "mean_square"),
                       over_time(result, [&](double t) { return floor + (1 - floor) * std::exp(-loss * t); })) < 1e-8);
  for (const char* name : {"mean", "mean_square", "excess_loss"}) {
    CHECK(standard_errors(result.at("simulation"), result.at("exact"), name) < 4);
  }
}

TEST_CASE("small noise adds the variance along the mean path") {
  const double rate = 0.01;
  for (const auto& [diffusion, fourth] : {std::pair("variance", 2.0), {"second_moment", 3.0}}) {
    for (const char* integrator : {"odeint", "cvode"}) {
      const Result result = filter("learning_rate = 0.01",
                                   fmt::format("kind = 'curve'\nuntil = 300\nmethods = ['small_noise']\n[small_noise]\n"
                                               "diffusion = '{}'\n[ode]\nintegrator = '{}'",
                                               diffusion, integrator));
      const Vector expected = over_time(result, [&](double t) {
        const double path = std::exp(-2 * rate * input * t);
        return path * (1 + fourth * square(rate * input) * t) + rate * noise / 2 * (1 - path);
      });
      CHECK(relative_error(values(result, "small_noise", "mean_square"), expected) < 1e-7);
    }
  }
}

TEST_CASE("equilibrium and limits with momentum follow 3.41 and 5.15") {
  for (const double momentum : {0.0, 0.6, -0.3}) {
    const double rate = 0.04;
    const Result result = filter(fmt::format("learning_rate = 0.04, momentum = {}", momentum), "kind = 'stability'");
    const double variance =
        (1 + momentum) * rate * noise / (2 * (1 - square(momentum)) - (3 + momentum) * rate * input);
    CHECK(scalar(result, "exact", "mean_square") == near(variance, 1e-13));
    CHECK(scalar(result, "exact", "misadjustment") == near(input * variance / noise, 1e-13));
    CHECK(scalar(result, "exact", "max_rate") == near(2 * (1 - square(momentum)) / (3 + momentum) / input, 1e-13));
    CHECK(scalar(result, "exact", "max_rate_mean") == near(2 * (1 + momentum) / input, 1e-13));
  }
  const auto time_constant = [](std::string_view rule) {
    return scalar(filter(rule, "kind = 'stability'"), "exact", "time_constant");
  };
  CHECK(time_constant("learning_rate = 0.04") == near(-1 / std::log(0.92), 1e-13));
  CHECK(time_constant("learning_rate = 0.04, momentum = 0.81") == near(-1 / std::log(0.9), 1e-13));
}

TEST_CASE("an input law enters through its fourth moment") {
  const Result result = answer(R"(
    model = { kind = "lms", input = { law = "uniform", low = 0, high = 1 }, noise = { law = "exponential" } }
    rule.learning_rate = 0.5
    start.at = 2
    question = { kind = "curve", until = 30, methods = ["exact", "simulation"] }
    simulation.runs = 50000)");
  const double factor = 1 - 2 * 0.5 / 3 + 0.25 / 5;
  const double floor = 0.25 / 3 / (1 - factor);
  CHECK(relative_error(values(result, "exact", "mean_square"),
                       over_time(result, [&](double t) { return floor + (4 - floor) * std::pow(factor, t); })) < 1e-14);
  CHECK(standard_errors(result.at("simulation"), result.at("exact"), "mean_square") < 4);
}

TEST_CASE("annealing follows 4.16, and stays finite at the critical rate") {
  for (const double rate : {0.1, 0.25, 0.5, 2.0}) {
    CAPTURE(rate);
    const std::string rule = fmt::format("learning_rate = {}, anneal = {{ offset = 9999 }}", rate);
    const Result result = filter(rule, "kind = 'curve'\ntimes = [1e4, 1e6]\nmethods = ['exact', 'asymptotic']");
    const double power = 2 * rate * input;
    const double drive = square(rate) * noise * input;
    const Vector expected = over_time(result, [&](double since) {
      const double t = since + 9999;
      const double decay = std::pow(1e4 / t, power);
      return decay + drive * (power == 1 ? std::log(t / 1e4) / t : (1 / t - decay / 1e4) / (power - 1));
    });
    for (size_t j = 0; j < expected.size(); ++j) {
      CHECK(values(result, "asymptotic", "mean_square")[j] == near(expected[j], 1e-12));
      CHECK(values(result, "exact", "mean_square")[j] == near(expected[j], 2e-3));
    }
    const Result regime = filter(rule, "kind = 'stability'");
    CHECK(scalar(regime, "exact", "critical_rate") == near(0.25, 1e-14));
    CHECK(scalar(regime, "exact", "optimal_rate") == near(0.5, 1e-12));
    CHECK(scalar(regime, "exact", "decay_exponent") == near(std::min(1.0, power), 1e-14));
    CHECK(1 / scalar(regime, "exact", "limit") == near(std::max(0.0, power - 1) / drive, 1e-13));
  }
}

TEST_CASE("the late limit of each rule is the one its curve reaches") {
  const std::vector<std::pair<std::string, double>> cases{
      {"learning_rate = 0.1, anneal = {}, momentum = 'optimal'", noise / input},
      {"learning_rate = 0.1, anneal = {}, momentum = 'adaptive'", noise / input * (2 - 0.2) / (2 - 3 * 0.2)},
      {"learning_rate = 0.1, anneal = {}, momentum = 0.8", noise / input},
      {"learning_rate = 1, anneal = { offset = 5 }, precondition = 'inverse_hessian', batch_size = 4",
       noise / input / 4},
      {"learning_rate = 0.1, average_after = 0", noise / input * (2 - 0.2) / (2 - 3 * 0.2)}};
  for (const auto& [rule, limit] : cases) {
    INFO(rule);
    CHECK(scalar(filter(rule, "kind = 'stability'"), "exact", "limit") == near(limit, 1e-12));
    const Result curve = filter(rule, "kind = 'curve'\ntimes = [1e6]\nmethods = ['exact']");
    CHECK(1e6 * values(curve, "exact", "mean_square")[0] == near(limit, 1e-3));
  }
}

TEST_CASE("an unstable rate is an answer with a warning") {
  const Result curve =
      filter("learning_rate = 3", "kind = 'curve'\nuntil = 5000\nmethods = ['exact', 'continuous', 'simulation']");
  CHECK(curve.warned("unstable"));
  for (const Group& group : curve.groups) CHECK(group.at("mean_square").values.back() == inf);
  CHECK(values(curve, "simulation", "diverged_fraction").back() == 1);
  const Result limits = filter("learning_rate = 0.34", "kind = 'stability'");
  CHECK(limits.warned("unstable"));
  CHECK(scalar(limits, "exact", "mean_square") == inf);
}

TEST_CASE("a mode without input keeps its start") {
  const Result result = answer(R"(
    model = { kind = "lms", eigenvalues = [1, 0] }
    rule = { learning_rate = 0.3, precondition = "inverse_hessian" }
    start = { at = [1, 2], std = [0, 1] }
    question = { kind = "curve", times = [1e9], methods = ["exact"] })");
  CHECK(values(result, "exact", "mean_square")[0] == near(5, 1e-12));
  CHECK(relative_error(values(result, "exact", "mean"), Vector{0, 2}) < 1e-12);
}

TEST_CASE("the stability limit under heavy momentum is 2 (1 - b^2) / (3 + b)") {
  for (const double b : {0.5, 0.99, 0.9999}) {
    const Result result =
        answer("model = { kind = 'lms', eigenvalues = [1] }\nquestion.kind = 'stability'\nrule.momentum = " +
               std::to_string(b));
    CHECK(scalar(result, "exact", "max_rate") == near(2 * (1 - b * b) / (3 + b), 1e-9));
  }
}

}  // namespace
}  // namespace sgdcast::testing
