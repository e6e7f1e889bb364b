// Densities that shrink under a falling rate, against closed forms.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

double normal(double x, double variance) { return std::exp(-x * x / (2 * variance)) / std::sqrt(2 * pi * variance); }

// By the trapezoid rule.
double distance_from_normal(const Result& result, const char* method, size_t frame, double variance) {
  const Vector& x = values(result, method, "w");
  const View density = View(values(result, method, "density")).subspan(frame * x.size(), x.size());
  double total = 0;
  for (size_t k = 1; k + 1 < x.size(); ++k)
    total += std::abs(density[k] - normal(x[k], variance)) * (x[k + 1] - x[k - 1]) / 2;
  return total;
}

Result mean_of_draws(const std::string& rate, const std::string& question) {
  return answer(
      fmt::format("model = {{ kind = 'custom', state = ['w'], update = ['e - w'], random.e.law = 'normal' }}\n"
                  "rule.learning_rate = '{}'\nstart.at = 3\nquestion = {{ {} }}",
                  rate, question));
}

TEST_CASE("the running mean of Robbins and Monro narrows a hundredfold, at any output times") {
  for (const std::string times : {"[0, 10, 100, 1000, 10000]", "[10000]"}) {
    const Result result =
        mean_of_draws("1/t", "kind = 'density', methods = ['exact'], regions = ['w > 0.01'], times = " + times);
    CHECK(result.warnings.empty());
    const Vector& t = values(result, "exact", "t");
    for (size_t k = t[0] == 0 ? 1 : 0; k < t.size(); ++k) {
      CAPTURE(t[k]);
      CHECK(distance_from_normal(result, "exact", k, 1 / t[k]) < 1e-3);
      CHECK(values(result, "exact", "covariance")[k] == near(1 / t[k], 1e-3));
      CHECK(values(result, "exact", "region_mass")[k] == near(std::erfc(0.01 * std::sqrt(t[k] / 2)) / 2, 2e-3));
    }
  }
}

TEST_CASE("a rate that falls to zero at the last update serves every method") {
  const Result result = mean_of_draws(
      "0.2*(1 - t/2000)", "kind = 'density', times = [2000], methods = ['exact', 'fokker_planck', 'small_noise']");
  double variance = 0;
  for (int t = 1; t <= 2000; ++t)
    variance = square(1 - 0.2 * (1 - t / 2000.0)) * variance + square(0.2 * (1 - t / 2000.0));
  CHECK(result.warnings.empty());
  CHECK(distance_from_normal(result, "exact", 0, variance) < 1e-3);
  for (const char* method : {"fokker_planck", "small_noise"})
    CHECK(values(result, method, "covariance")[0] == near(variance, 0.02));
}

TEST_CASE("a diffusion that cools in a plane keeps its closed-form covariance") {
  // With s = 1 + t, a variance obeys v' = -2 k v / s + 2 / s^2.
  const Result result = answer(
      "model = { kind = 'diffusion', state = ['x', 'y'], drift = ['-x/(1 + t)', '-2*y/(1 + t)'], diffusion = "
      "[['1/(1 + t)^2', 0], [0, '1/(1 + t)^2']] }\nstart.at = [1, 0]\n"
      "question = { kind = 'density', times = [9, 9999], methods = ['fokker_planck'] }");
  CHECK(result.warnings.empty());
  for (const auto& [frame, s] : {std::pair(0, 10.0), {1, 1e4}}) {
    const Vector& covariance = values(result, "fokker_planck", "covariance");
    CHECK(covariance[4 * frame] == near(2 * (1 / s - 1 / square(s)), 1e-3));
    CHECK(covariance[4 * frame + 3] == near(2 * (1 / s - std::pow(s, -4)) / 3, 1e-3));
    CHECK(std::abs(values(result, "fokker_planck", "mean")[2 * frame] - 1 / s) < 1e-3 / std::sqrt(s));
  }
}

TEST_CASE("the laps of a density all reach a wall") {
  const Result result = diffusing("-x", "0.2*exp(-t/15)", "kind = 'density', times = [30, 100]",
                                  "start.at = 1\ngrid = { bounds = [[0, 3.5]], walls = 'reflecting' }");
  const double variance = 0.4 * std::exp(-2) / (2 - 1 / 15.0);
  CHECK(values(result, "fokker_planck", "density")[0] == near(2 * normal(0, variance), 2e-3));
}

TEST_CASE("a packet is resolved while its rate warms up, and through restarts") {
  const auto warming = [](double t) { return 0.1 * std::min(t / 100, 1.0); };
  const auto restarting = [](double t) { return 0.1 * (1 + std::cos(pi * std::fmod(t, 100) / 100)); };
  for (const auto& [text, rate] : {std::pair<std::string, double (*)(double)>("0.1*min(t/100, 1)", warming),
                                   {"0.1*(1 + cos(pi*(t/100 - floor(t/100))))", restarting}}) {
    const Result result = mean_of_draws(text, "kind = 'density', methods = ['exact'], times = [20, 99, 299]");
    double variance = 0;
    for (int t = 1; t <= 299; ++t) variance = square(1 - rate(t)) * variance + square(rate(t));
    CHECK(result.warnings.empty());
    CHECK(distance_from_normal(result, "exact", 2, variance) < 1e-3);
  }
}

TEST_CASE("a passage ends with a rate that is halved for ever") {
  const Result result = mean_of_draws(
      "0.05*0.5^floor(t/20)", "kind = 'passage', until = 60, target = 'w < 0.4', methods = ['exact', 'fokker_planck']");
  for (const char* method : {"exact", "fokker_planck"}) CHECK(scalar(result, method, "mean_time") == inf);
  CHECK(scalar(result, "fokker_planck", "hit_probability") == near(scalar(result, "exact", "hit_probability"), 0.15));
}

TEST_CASE("two wells that cool keep the shares of real runs") {
  const Result result = answer(
      "model = { kind = 'custom', state = ['w'], update = ['w - w^3 + e'], random.e.law = 'normal' }\n"
      "rule.learning_rate = '0.2/(1 + t/50)'\nstart.at = 0.2\nsimulation.runs = 20000\n"
      "question = { kind = 'density', times = [100, 5000], regions = ['w > 0', 'w > 1.02'], methods = ['exact', "
      "'simulation'] }");
  CHECK(result.warnings.empty());
  CHECK(standard_errors(result.at("simulation"), result.at("exact"), "region_mass") < 4);
}

}  // namespace
}  // namespace sgdcast::testing
