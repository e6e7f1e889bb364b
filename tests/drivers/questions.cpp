// The tables of questions and methods. tests/whole/combinations.cpp runs what they accept.
#include <set>

#include "questions/method.hpp"
#include "questions/read.hpp"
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

}  // namespace
}  // namespace sgdcast::testing
