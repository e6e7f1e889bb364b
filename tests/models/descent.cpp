#include "descent/descent.hpp"
#include <fmt/format.h>

#include "descent/conjugate_gradient.hpp"
#include "lms/lms.hpp"
#include "questions/read.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("a run does not depend on where it is paused") {
  const Rule rule{.rate = piecewise_linear({0, 700}, {0.1, 0.01}),
                  .momentum = constant_schedule(0.3),
                  .batch = constant_schedule(2),
                  .average_after = 300};
  const auto process = descent_process(std::make_shared<Lms>(Vector{1, 0.5}, Law::normal(0, 1)), rule, {{1, 1}});
  const auto whole = process->start(Random(1, 0));
  const auto paused = process->start(Random(1, 0));
  whole->advance(0, 700);
  for (int t = 0; t < 700; t += 7) {
    paused->advance(t, t + 7);
    paused->state();
  }
  CHECK(std::ranges::equal(whole->state(), paused->state()));
}

TEST_CASE("conjugate gradient ends on a quadratic after two passes for each weight") {
  const Setup setup = read_setup(Problem::from_text(R"(question.kind = 'stability'
    model = { kind = 'least_squares', data = [[1, 2, 3], [0.5, -1, 1], [2, 0.3, -2], [-1, 1, 0.5], [0.2, 0.4, 2]] })")
                                     .source());
  ConjugateGradient descent(*setup.model.learner, Vector(3));
  for (int pass = 0; pass <= 6; ++pass) descent.pass();
  CHECK(relative_error(descent.best(), setup.model.quadratic->optimum(setup.start)) < 1e-9);
}

Result trained_automatically(const std::string& model, const std::string& more) {
  return answer("model = { " + model + " }\nrule.learning_rate = 'auto'\n" + more +
                "\nquestion = { kind = 'curve', times = [0, 3000], methods = ['simulation'] }");
}

TEST_CASE("the automatic rate is about half the mean-square limit, however rare the large input") {
  for (const double rare : {1e-2, 1e-4, 1e-7}) {
    const double large = std::sqrt(1 / rare);
    const Result result = trained_automatically(
        fmt::format("kind = 'custom', state = ['a', 'b'], loss = '(e - (a + b)*x - (a - b)*y)^2/4', random = {{ e.law "
                    "= 'normal', y.law = 'normal', "
                    "x = {{ law = 'choice', values = [0, {}, {}], probabilities = [{}, {}, {}] }} }}",
                    large, -large, 1 - rare, rare / 2, rare / 2),
        "start.at = 1\nsimulation.runs = 64");
    const double limit = 2 * rare;  // 2 E x^2 / E x^4
    CHECK(scalar(result, "simulation", "chosen_rate") == near(limit / 2, 0.1));
  }
}

TEST_CASE("the automatic rate suits the curvature where the runs go") {
  for (const char* start : {"start.at = 0.58", "start.at = 0"}) {
    const Result result = trained_automatically(
        "kind = 'custom', state = ['w'], loss = 'w^4/4 - 100*w + z*w', random.z.law = 'normal'", start);
    CHECK(values(result, "simulation", "mean").back() == near(std::cbrt(100), 0.01));
    CHECK(scalar(result, "simulation", "chosen_rate") > 0.02 / (3 * std::cbrt(1e4)));
  }
  const Result network = trained_automatically(
      "kind = 'network', layers = [10, 8, 8, 1], hidden = 'relu', data = 'data/diabetes.csv', standardize = true",
      "simulation.runs = 8");
  CHECK(values(network, "simulation", "loss").back() < 2000);  // The best constant has 2965, and the best plane 1430.
}

TEST_CASE("the automatic rate does not leap across a valley with flat sides") {
  const Result result = trained_automatically(
      "kind = 'custom', state = ['w'], loss = 'sqrt(1 + (w - x)^2)', random.x.law = 'normal'", "start.at = 10");
  CHECK(std::abs(values(result, "simulation", "mean").back()) < 0.2);
  CHECK(scalar(result, "simulation", "chosen_rate") < 3);
}

TEST_CASE("the automatic rate leaves a small network's units alive") {
  const Result network = trained_automatically(
      "kind = 'network', layers = [10, 6, 6, 1], hidden = 'relu', data = 'data/diabetes.csv', standardize = true",
      "simulation.runs = 8\nstart = { at = 0, std = 0.05 }");
  CHECK(values(network, "simulation", "loss").back() < 2400);
}

}  // namespace
}  // namespace sgdcast::testing
