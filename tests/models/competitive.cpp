#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("the code vector settles on the centre of the rectangle's half, with the variance of a running mean") {
  const Result result = answer(R"(model = { kind = 'competitive', width = 4, height = 1 }
    rule.learning_rate = 0.002
    start.at = [0.5, 0.3]
    question = { kind = 'equilibrium', methods = ['small_noise'] })");
  CHECK(relative_error(values(result, "small_noise", "mean"), Vector{1, 0}) < 1e-8);
  // Along the long side the winner's inputs are uniform on [0, 2].
  CHECK(values(result, "small_noise", "covariance")[0] == near(0.002 / 2 * (4.0 / 12), 1e-6));
}

}  // namespace
}  // namespace sgdcast::testing
