// The batch size as a control, and momentum in a committee.
#include <fmt/format.h>

#include "questions/read.hpp"
#include "sgdcast/control.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

std::string signs(const std::string& controls, int samples) {
  return fmt::format(R"(model = {{ kind = 'lms', input = {{ law = 'choice', values = [-1, 1] }}, noise_variance = 2 }}
    rule.learning_rate = 0.2
    start.at = 3
    question = {{ kind = 'schedule', methods = ['optimal', 'constant'], until = 40, controls = [{}], samples = {} }})",
                     controls, samples);
}

TEST_CASE("at a fixed rate the batches are the best whole ones") {
  for (const int samples : {40, 55, 3000}) {
    // For inputs of size one the loss is a sum of weight / batch, so samples can be dealt out one by one.
    Vector batches(40, 1);
    const auto weight = [](size_t k) { return 0.04 * std::pow(0.64, 39.0 - k); };
    for (int left = samples - 40; left > 0; --left) {
      Vector gains(40);
      for (size_t k = 0; k < 40; ++k) gains[k] = weight(k) / (batches[k] * (batches[k] + 1));
      ++batches[std::ranges::max_element(gains) - gains.begin()];
    }
    const Result result = answer(signs("'batch_size'", samples));
    CHECK(values(result, "optimal", "batch_size") == batches);
    double loss = 4.5 * std::pow(0.64, 40);
    for (size_t k = 0; k < 40; ++k) loss += weight(k) / batches[k];
    CHECK(scalar(result, "optimal", "objective") == near(loss, 1e-10));
    CHECK(result.warnings.empty());
  }
}

TEST_CASE("with the rate free too, every sample counts in full") {
  const Result result = answer(signs("'learning_rate', 'batch_size'", 410));
  CHECK(scalar(result, "optimal", "objective") == near(0.5 / (1.0 / 9 + 410.0 / 2), 2e-3));
  CHECK(sum(values(result, "optimal", "batch_size")) <= 410);
  CHECK_MENTIONS(refusal(signs("'batch_size'", 39)), "too few");
  CHECK_MENTIONS(refusal(signs("'learning_rate'", 400)), "would be ignored");
}

TEST_CASE("the derivative by the batch size matches differences, on data and with momentum") {
  const Setup setup = read_setup(
      Problem::from_text(R"(model = { kind = 'least_squares', data = [[0.5, 1], [-1, -0.7], [1.5, 0], [0.2, 2]] }
    start.at = 1
    question = { kind = 'schedule', until = 9, controls = ['learning_rate', 'momentum', 'batch_size'], samples = 30 })")
          .source());
  const auto system = setup.model.flow.make(setup.context())->system(setup.question.controls);
  Knots knots{{1, 9}, {0.2, 0.3, 2.5, 0.1, 0.5, 4}};
  const Result here = schedule_gradient(*system, knots, 9);
  knots.values[5] += 1e-6;
  const double moved = scalar(schedule_gradient(*system, knots, 9), "adjoint", "objective");
  CHECK(values(here, "adjoint", "gradient")[5] == near((moved - scalar(here, "adjoint", "objective")) / 1e-6, 1e-5));
}

std::string committee(const std::string& activation, const std::string& rule, const std::string& question) {
  return fmt::format(
      R"(model = {{ kind = 'committee', students = 2, teachers = 3, noise_variance = 0.3, activation = '{}' }}
    start = {{ R = [[0.3, 0, -0.1], [0.1, 0.2, 0]], Q = [[0.6, 0.1], [0.1, 0.4]], student_weights = [1.2, 0.7] }}
    rule = {{ {} }}
    {})",
      activation, rule, question);
}

TEST_CASE("under friction or momentum the equations follow real SGD, and their adjoint matches differences") {
  for (const char* activation : {"erf", "linear", "relu"}) {
    for (const char* rule :
         {"learning_rate = [0.5, '0.2 + t/9'], friction = 1.5", "learning_rate = 0.15, momentum = 0.7"}) {
      const std::string toml = committee(activation, rule, R"(simulation = { runs = 48, dimension = 3000 }
        question = { kind = 'curve', times = [2], methods = ['order_parameters', 'simulation'] })");
      CAPTURE(toml);
      const Result result = answer(toml);
      for (const char* name : {"generalization_error", "R", "Q"})
        CHECK(standard_errors(result.at("simulation"), result.at("order_parameters"), name) < 4.5);
      const Setup setup = read_setup(Problem::from_text(toml).source());
      const auto system = setup.model.flow.make(setup.context())->system({"unit_rates"});
      Vector state = system->initial_state();
      for (size_t k = setup.start.at.size(); k < state.size(); ++k) state[k] = 0.05 * std::cos(k);
      CHECK(check_derivatives(*system, 0, state, Vector{0.3, 0.5}) < 1e-6);
    }
  }
}

TEST_CASE("a large friction is plain SGD, and a schedule under a small one beats a constant rate") {
  const auto error = [](const std::string& rule) {
    return values(
        answer(committee("erf", rule, "question = { kind = 'curve', times = [5], methods = ['order_parameters'] }")),
        "order_parameters", "generalization_error")[0];
  };
  CHECK(error("learning_rate = 1, friction = 1e4") == near(error("learning_rate = 1"), 1e-4));
  const Result result = answer(committee(
      "erf", "friction = 0.5", "question = { kind = 'schedule', until = 30, methods = ['optimal', 'constant'] }"));
  CHECK(scalar(result, "optimal", "objective") < scalar(result, "constant", "objective"));
  CHECK(result.warnings.empty());
  CHECK_MENTIONS(refusal(committee("erf", "learning_rate = 1, friction = 1, momentum = 0.5",
                                   "question = { kind = 'curve', until = 1 }")),
                 "rule.friction");
}

}  // namespace
}  // namespace sgdcast::testing
