#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("the answer comes from the leading method, wherever it stands, and names the real runs") {
  const Result result = answer(R"(model = { kind = 'lms', eigenvalues = [1] }
    rule = { learning_rate = 0.5, batch_size = 'all' }
    start.at = 4
    question = { kind = 'curve', times = [2], methods = ['simulation', 'continuous', 'exact'] })");
  CHECK_MENTIONS(summary_text(result), "At t = 2 the excess loss is 0.5 (exact); 2 runs of real SGD give 0.5.");
  CHECK_MENTIONS(summary_json(result), R"("excess_loss")");
}

TEST_CASE("schedules are ranked, with the replay last") {
  const std::string text = summary_text(answer(R"(model = { kind = 'lms', eigenvalues = [1], noise_variance = 1 }
    start.at = 3
    question = { kind = 'schedule', until = 50, methods = ['constant', 'simulation', 'optimal'] })"));
  CHECK(text.find("\n  optimal") < text.find("\n  constant"));
  CHECK(text.find("\n  constant") < text.find("\n  simulation"));
  CHECK_MENTIONS(text, "\n  simulation");
}

}  // namespace
}  // namespace sgdcast::testing
