// The tables of questions and methods. tests/whole/combinations.cpp runs what they accept.
#include <set>

#include "questions/method.hpp"
#include "run.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("every method refuses a feature that it has never heard of, by its key") {
  Setup setup = read_setup(
      Problem::from_text("model = { kind = 'lms', eigenvalues = [1] }\nquestion.kind = 'stability'").source());
  setup.model.demands = {{static_cast<Feature>(63), "rule.novelty", "a novelty"}};
  for (const Method& method : method_table()) CHECK_MENTIONS(refusal_of(method, setup), "rule.novelty");
}

TEST_CASE("every row is whole") {
  std::set<const QuestionKind*> answered;
  for (const Method& method : method_table()) {
    CAPTURE(method.name);
    CHECK((method.solve != nullptr));
    CHECK((method.by_default != Default::if_cheap || method.cost != nullptr));
    answered.insert(method.question);
  }
  CHECK(answered == std::set(question_table().begin(), question_table().end()));
}

TEST_CASE("a key at its neutral value asks nothing of a method") {
  const Setup setup = read_setup(Problem::from_text(R"(
    model = { kind = 'least_squares', data = [[1, 2], [2, 1], [0, 1]] }
    rule = { learning_rate = '0.1', momentum = 0, momentum_ramp = true, batch_size = '1', order = 'random', precondition = 'none' }
    question = { kind = 'curve', until = 5 })")
                                     .source());
  CHECK(demands_of(setup).empty());
}

TEST_CASE("a default method that fails is left out with its reason, and the stored problem repeats the result") {
  Setup setup = read_setup(Problem::from_text(R"(model = { kind = 'lms', eigenvalues = [1] }
    rule.learning_rate = 0.1
    question = { kind = 'curve', until = 5 })")
                               .source());
  Method broken = *setup.question.methods[0];
  broken.solve = [](const Task& task) {
    task.warn("unstable", "Of an answer that never came.");
    throw SolverError("it broke");
  };
  // Alone, it is replaced by real runs.
  for (const size_t count : {2, 1}) {
    setup.question.methods.resize(count);
    setup.question.methods[0] = &broken;
    const Result result = run_setup(setup, {}, {});
    REQUIRE(result.warnings.size() == 1);
    CHECK(result.warned("method_failed"));
    CHECK_MENTIONS(result.warnings[0].text, "exact has no answer: it broke");
    const Result again = answer(result.attributes.at("problem"));
    CHECK(again.groups.size() == 1);
    CHECK(values(again, "simulation", "mean") == values(result, "simulation", "mean"));
  }
  setup.question.has_default_methods = false;
  CHECK_THROWS_AS(run_setup(setup, {}, {}), SolverError);
}

TEST_CASE("real runs give the answer where they show that an approximation is poor") {
  // The runs spread over two wells, and the Gaussian stays in one.
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], loss = '(w^2 - 1)^2/4 - x*w', random.x = { law = 'normal', std = 2 } }
    rule.learning_rate = 0.05
    start.at = 1
    question = { kind = 'curve', times = [2000], methods = ['small_noise', 'simulation'] })");
  CHECK(result.attributes.at("trusted_method") == "simulation");
  CHECK_MENTIONS(summary_text(result), "(simulation).");
}

TEST_CASE("a filter's textbook limit is given only when its method is named") {
  Problem problem = Problem::from_text(R"(model = { kind = 'filter', taps = 32, ar = [0.95] }
    rule.weight_decay = 1e-6
    question.kind = 'stability')");
  CHECK(run(problem).at("gaussian").find("max_rate") == nullptr);
  problem.set("question.methods", "['gaussian', 'simulation']");
  const Result named = run(problem);
  CHECK(scalar(named, "gaussian", "max_rate") > 2 * scalar(named, "simulation", "divergence_rate"));
}

}  // namespace
}  // namespace sgdcast::testing
