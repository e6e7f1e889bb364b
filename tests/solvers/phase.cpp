// Momentum on grids, against the closed forms of a quadratic loss and against real runs.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

std::string weight(const std::string& loss, double rate, const std::string& momentum) {
  return fmt::format(
      "model = {{ kind = 'custom', state = ['w'], loss = '{} - e*w', random.e.law = 'normal' }}\n"
      "rule = {{ learning_rate = {}, momentum = {} }}\nfokker_planck.diffusion = 'variance'\ngrid.tolerance = 0.005\n",
      loss, rate, momentum);
}

double l1_from_normal(const Group& group, double variance, size_t frame = 0) {
  const Vector& w = group.at("w").values;
  double gap = 0;
  for (size_t k = 1; k + 1 < w.size(); ++k) {
    const double exact = std::exp(-square(w[k]) / (2 * variance)) / std::sqrt(2 * pi * variance);
    gap += std::abs(group.at("density").values[frame * w.size() + k] - exact) * (w[k + 1] - w[k - 1]) / 2;
  }
  return gap;
}

TEST_CASE("the equilibrium of a quadratic is normal, in the weight and in its step") {
  const double rate = 0.05;
  const double beta = 0.8;
  const Result result =
      answer(weight("w^2/2", rate, "0.8") +
             "question = { kind = 'equilibrium', methods = ['exact', 'fokker_planck'], fields = true }");
  CHECK(result.warnings.empty());
  const double kramers = rate / (2 * (1 - beta));
  for (const auto& [method, gain] : {std::pair("exact", 1 / (1 - rate / (2 + 2 * beta))), {"fokker_planck", 1.0}}) {
    const Group& group = result.at(method);
    CHECK(values(result, method, "covariance")[0] == near(kramers * gain, 1e-9));
    CHECK(l1_from_normal(group, kramers * gain) <= scalar(result, method, "error_estimate"));
    const Vector& w = group.at("w").values;
    const Vector& step = group.at("step").values;
    double squares = 0;
    for (size_t i = 1; i + 1 < w.size(); ++i) {
      for (size_t j = 1; j + 1 < step.size(); ++j) {
        squares += group.at("phase_density").values[i * step.size() + j] * square(step[j]) * (w[i + 1] - w[i - 1]) *
                   (step[j + 1] - step[j - 1]) / 4;
      }
    }
    CHECK(squares == near(square(rate) / (1 - square(beta)) * gain, 0.01));
  }
}

TEST_CASE("under a momentum that changes, the chain's moments follow their recursion") {
  const Result result =
      answer(weight("w^2/2", 0.1, "'t/(t + 4)'") +
             "start = { at = 1, std = 0.3 }\nquestion = { kind = 'density', methods = ['exact'], times = [15] }");
  double w = 1;
  double s = 0;
  double ww = 0.09;
  double ws = 0;
  double ss = 0;
  for (double t = 1; t <= 15; ++t) {
    const double beta = t / (t + 4);
    w += s = beta * s - 0.1 * w;
    const double across = beta * ws - 0.1 * ww;
    ss = square(beta) * ss - 0.2 * beta * ws + 0.01 * ww + 0.01;
    ww += 2 * across + ss;
    ws = across + ss;
  }
  CHECK(values(result, "exact", "mean")[0] == near(w, 1e-3));
  CHECK(values(result, "exact", "covariance")[0] == near(ww, 1e-3));
}

TEST_CASE("from a point, every frame is right although the first is far narrower than the last") {
  const Result result =
      answer(weight("0*w", 0.1, "0.5") +
             "question = { kind = 'density', methods = ['exact', 'fokker_planck'], times = [1, 4, 30] }");
  CHECK_FALSE(result.warned("under_resolved"));
  for (size_t frame = 0; frame < 3; ++frame) {
    const double t = values(result, "exact", "t")[frame];
    double chain = 0;
    for (double k = 1; k <= t; ++k) chain += square(0.2 * (1 - std::pow(0.5, k)));
    const double kramers = 0.04 * (t - 3 * (1 - std::exp(-t / 1.5)) + 0.75 * (1 - std::exp(-t / 0.75)));
    CHECK(l1_from_normal(result.at("exact"), chain, frame) < 0.005);
    CHECK(l1_from_normal(result.at("fokker_planck"), kramers, frame) < 0.005);
  }
}

TEST_CASE("with a constant noise, Kramers' equilibrium is Boltzmann's") {
  const Result result = answer(weight("w^4/4 - w^2/2 + w/10", 0.03, "0.8") +
                               "question = { kind = 'equilibrium', methods = ['fokker_planck'], regions = ['w > 0'] }");
  double all = 0;
  double right = 0;
  for (double w = -2.9995; w < 3; w += 0.001) {
    const double mass = std::exp(-2 * 0.2 / 0.03 * (std::pow(w, 4) / 4 - w * w / 2 + w / 10));
    all += mass;
    right += w > 0 ? mass : 0;
  }
  CHECK(std::abs(values(result, "fokker_planck", "region_mass")[0] - right / all) <=
        scalar(result, "fokker_planck", "error_estimate"));
}

TEST_CASE("LMS with momentum has Orr's variance, and its heavy tail is named") {
  const Result result = answer(
      "model = { kind = 'lms', eigenvalues = [1], noise_variance = 1 }\nrule = { learning_rate = 0.1, momentum = 0.6 "
      "}\n"
      "grid.tolerance = 0.02\nquestion = { kind = 'equilibrium', methods = ['exact', 'fokker_planck'] }");
  CHECK(values(result, "exact", "covariance")[0] == near(0.1 / (0.8 - 0.1 * 3.6 / 1.6), 1e-9));
  CHECK(values(result, "fokker_planck", "covariance")[0] == near(0.1 / (0.8 - 0.3), 1e-9));
  CHECK(values(result, "fokker_planck", "moment")[7] == inf);
  CHECK(result.warned("heavy_tail"));
}

TEST_CASE("the chain with momentum splits between two targets as real runs do") {
  const Result result = answer(weight("w^4/4 - w^2/2", 0.05, "0.7") +
                               "start.at = 0.1\nsimulation.runs = 40000\n"
                               "question = { kind = 'passage', methods = ['exact', 'simulation'], targets = ['w < "
                               "-0.5', 'w > 0.6'], times = [5, 20] }");
  for (const char* name : {"mean_time", "survival", "splitting", "conditional_time"})
    CHECK(standard_errors(result.at("simulation"), result.at("exact"), name) < 4.5);
}

TEST_CASE("the modes of a quadratic under momentum are those of its mean") {
  const Result result = answer(weight("w^2/2", 0.05, "0.8") + "question = { kind = 'spectrum', modes = 1 }");
  CHECK(values(result, "exact", "decay_rate")[0] == near(-std::log(0.8) / 2, 0.005));
  CHECK(values(result, "exact", "frequency")[0] == near(std::acos(1.75 / 2 / std::sqrt(0.8)), 0.005));
  CHECK(values(result, "fokker_planck", "decay_rate")[0] == near(0.1 / 0.9, 0.005));
  CHECK(values(result, "fokker_planck", "frequency")[0] == near(std::sqrt(0.05 / 0.9 - square(0.1 / 0.9)), 0.005));
}

TEST_CASE("what grids cannot do under momentum is refused by name") {
  const std::string asked = "question = { kind = 'equilibrium', methods = ['fokker_planck'] }\n";
  const std::string lms =
      asked + "rule = { learning_rate = 0.1, momentum = 0.5 }\nmodel.kind = 'lms'\nmodel.noise_variance = 1\n";
  CHECK_MENTIONS(refusal(lms + "model.eigenvalues = [1, 2]"), "one weight");
  CHECK_MENTIONS(refusal(lms + "model.eigenvalues = [1]\nfokker_planck.diffusion = 'modified'"), "modified");
  CHECK_MENTIONS(refusal(lms + "model.eigenvalues = [1]\ngrid = { bounds = [-1, 1], walls = 'reflecting' }"),
                 "grid.walls");
}

}  // namespace
}  // namespace sgdcast::testing
