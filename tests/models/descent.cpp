#include "descent/descent.hpp"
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

}  // namespace
}  // namespace sgdcast::testing
