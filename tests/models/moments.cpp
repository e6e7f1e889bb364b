#include <algorithm>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

// Every row has x x' = 1, for which the recursion is exact. The batches are of 2, 2 and 1 rows.
TEST_CASE("a shuffled epoch equals the mean over all its permutations") {
  Vector targets{-1, 0, 0.5, 2, 4};
  double mean_square = 0;
  do {
    double w = 3;
    for (size_t first = 0; first < 5; first += 2) {
      const View batch = View(targets).subspan(first, first < 4 ? 2 : 1);
      w -= 0.3 * (w - sum(batch) / batch.size());
    }
    mean_square += square(w - 1.1) / 120;
  } while (std::ranges::next_permutation(targets).found);
  const Result result = answer(R"(
    model = { kind = 'least_squares', data = [[1, -1], [1, 0], [1, 0.5], [1, 2], [1, 4]], intercept = false }
    rule = { learning_rate = 0.3, batch_size = 2, order = 'shuffled' }
    start.at = 3
    question = { kind = 'curve', epochs = 1, methods = ['reshuffled', 'simulation'] }
    simulation.runs = 20000)");
  CHECK(values(result, "reshuffled", "t").back() == 3);
  CHECK(values(result, "reshuffled", "mean_square").back() == near(mean_square, 1e-12));
  CHECK(standard_errors(result.at("simulation"), result.at("reshuffled"), "mean_square") < 4);
}

Result on_diabetes(const std::string& rule, const std::string& question) {
  return answer(
      "model = { kind = 'least_squares', data = 'data/diabetes.csv', standardize = true, standardize_target = true, "
      "test_fraction = 0.25 }\nrule = { " +
      rule + " }\nquestion = { kind = 'curve', " + question + " }\nsimulation.runs = 1000");
}

TEST_CASE("the exact curve holds with PyTorch's momentum, Nesterov's, decay and held-out rows") {
  const Result result = on_diabetes(
      "learning_rate = '0.02 / (1 + t/20)', batch_size = 8, momentum = 0.7, momentum_form = 'buffer', "
      "nesterov = true, weight_decay = 0.1",
      "times = [5, 60], methods = ['exact', 'simulation']");
  for (const char* name : {"loss", "test_loss", "mean"})
    CHECK_MESSAGE(standard_errors(result.at("simulation"), result.at("exact"), name) < 4, name);
}

TEST_CASE("Adam in shuffled epochs is predicted to a percent") {
  const Result result = on_diabetes("kind = 'adam', learning_rate = 0.01, batch_size = 32, order = 'shuffled'",
                                    "epochs = 5, methods = ['moments', 'simulation']");
  for (const char* name : {"loss", "test_loss"})
    CHECK(relative_error(values(result, "moments", name), values(result, "simulation", name)) < 0.01);
}

TEST_CASE("leaps over epochs keep the loss of a settled run") {
  const std::string rule = "learning_rate = 0.05, batch_size = 111, order = 'shuffled'";
  const Result result = on_diabetes(rule, "epochs = 400, methods = ['reshuffled', 'simulation']");
  CHECK(values(result, "reshuffled", "excess_loss").back() ==
        near(values(result, "simulation", "excess_loss").back(), 0.05));
}

TEST_CASE("where the closure fails, real runs answer, and a named prediction is warned of") {
  const std::string separable =
      "model = { kind = 'logistic', data = [[-2, 0], [-1, 0], [-0.1, 1], [0.1, 0], [1, 1], [3, 1]] }\n"
      "rule.learning_rate = 20\n[question]\nkind = 'curve'\nuntil = 30\n";
  const Result by_default = answer(separable);
  CHECK(by_default.find("moments") == nullptr);
  CHECK(by_default.find("simulation") != nullptr);
  CHECK(answer(separable + "methods = ['moments']").warned("closure_unreliable"));
}

}  // namespace
}  // namespace sgdcast::testing
