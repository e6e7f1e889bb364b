#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("LMS typed as a loss has the exact mean of the built-in one, under rules that use its Hessian") {
  for (const std::string rule : {"momentum = 0.4", "momentum = 'adaptive', batch_size = 3, anneal = { after = 2 }",
                                 "momentum = 'optimal'", "precondition = 'inverse_hessian'"}) {
    const std::string rest = "start.at = [1, -2]\nrule = { learning_rate = 0.1, " + rule +
                             " }\nquestion = { kind = 'curve', times = [4, 12], methods = ";
    const Result typed = answer(rest + R"(['simulation'] }
      [model]
      kind = 'custom'
      state = ['a', 'b']
      loss = '(e - a*x - b*y)^2/2'
      random = { x = { law = 'normal' }, y = { law = 'normal', std = 0.5 }, e = { law = 'normal' } }
      )");
    const Result exact =
        answer(rest + "['exact'] }\nmodel = { kind = 'lms', eigenvalues = [1, 0.25], noise_variance = 1 }");
    CAPTURE(rule);
    CHECK(standard_errors(typed.at("simulation"), exact.at("exact"), "mean") < 4.5);
  }
}

TEST_CASE("a cap that batch descent on a law could not heed is refused") {
  CHECK_MENTIONS(refusal(R"(model = { kind = 'custom', state = ['w'], loss = 'w^2' }
    rule = { learning_rate = 0.1, batch_size = 'all', momentum = 'adaptive', momentum_cap = true }
    question = { kind = 'curve', until = 5 })"),
                 "rule.momentum_cap");
}

}  // namespace
}  // namespace sgdcast::testing
