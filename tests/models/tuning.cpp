#include "support.hpp"
#include "tuning/search.hpp"

namespace sgdcast::testing {
namespace {

using tuning::Loop;
using tuning::Loss;
using tuning::PackedRows;
using tuning::Step;

// The outputs are noisy sums of five features. With `classes`, the largest gives the class.
Dataset sample(size_t rows, size_t classes, std::uint64_t seed) {
  Random random(seed, 0);
  Dataset data{Matrix(rows, 5), Matrix(rows, classes > 2 ? classes : 1)};
  random.fill_normal(data.inputs.values);
  for (size_t r = 0; r < rows; ++r) {
    Vector scores(std::max<size_t>(classes, 1));
    for (size_t k = 0; k < scores.size(); ++k) scores[k] = data.inputs(r, k) + 0.5 + random.normal() / 2;
    const size_t best = std::ranges::max_element(scores) - scores.begin();
    data.targets(r, classes > 2 ? best : 0) = classes == 0 ? scores[0] : classes == 2 ? best : 1;
  }
  return data;
}

// The same loop as a problem, which trains in double precision by other code.
double by_problem(const Dataset& data, size_t classes, const std::string& rule) {
  std::string rows;
  for (size_t r = 0; r < data.inputs.rows; ++r) {
    const View y = data.targets.row(r);
    rows += "[";
    for (const double x : data.inputs.row(r)) rows += std::to_string(x) + ", ";
    rows += std::to_string(classes > 2 ? std::ranges::max_element(y) - y.begin() : y[0]) + "],";
  }
  const Result result = answer(std::string("model = { kind = '") + (classes > 0 ? "logistic" : "least_squares") +
                               "', data = [" + rows + "] }\nrule = { batch_size = 'all', " + rule +
                               " }\nquestion = { kind = 'curve', times = [20], methods = ['simulation'] }");
  return values(result, "simulation", "loss").back() * (classes > 0 ? 1 : 2);
}

TEST_CASE("on full batches every lane trains as the simulation does") {
  struct Case {
    size_t classes;
    Loop loop;
    std::string rule;
  };
  const std::string falling = "learning_rate = '0.1 * (1 - (t - 1)/20)', ";
  const std::vector<Case> cases{
      {0,
       {Loss::squared, Step::buffer, 0.8, 0.2},
       "learning_rate = '0.2 * (1 - (t - 1)/20)', momentum = 0.8, momentum_form = 'buffer', weight_decay = 0.1"},
      {0, {.loss = Loss::half_squared, .is_averaged = true}, "learning_rate = 0.1, average_after = 11"},
      {2, {Loss::logistic, Step::velocity, 0.8}, falling + "momentum = 0.8"},
      {2, {Loss::logistic, Step::adam, 0, 0.2}, falling + "kind = 'adam', weight_decay = 0.2"},
      {3, {Loss::softmax, Step::adamw, 0, 0.2}, falling + "kind = 'adamw', weight_decay = 0.2"}};
  for (auto [classes, loop, rule] : cases) {
    INFO(rule);
    const Dataset data = sample(101, classes, 1);
    const PackedRows rows(data);
    loop.batch = 101;
    loop.updates = 20;
    const tuning::Outcome outcome = train(loop, rows, rows, {0.1, 0, 1e30, 0.3, 0.3, 0.3, 0.3, 0.1}, 0);
    CHECK(outcome.test_loss[0] == near(by_problem(data, classes, rule), 2e-5));
    CHECK(outcome.test_loss[7] == outcome.test_loss[0]);
    CHECK(outcome.test_loss[1] == untrained_loss(loop, rows));
  }
}

TEST_CASE("the search finds the best of a fine scan, wherever it starts, and on any threads") {
  for (const size_t classes : {0, 2, 3}) {
    const Dataset data = sample(400, classes, 2);
    const PackedRows training(data);
    const PackedRows test(sample(400, classes, 3));
    const Loop loop{.loss = std::array{Loss::squared, Loss::squared, Loss::logistic, Loss::softmax}[classes],
                    .batch = 16,
                    .updates = 110};
    double best = inf;
    for (double rate = 1e-4; rate < 30; rate *= 1.2)
      best = std::min(best, train(loop, training, test, {rate}, 99).test_loss[0]);
    const Curvature curvature = input_curvature(data.inputs);
    const tuning::Choice choice = choose_rate(loop, training, test, curvature, 1);
    CHECK(choice.losses == choose_rate(loop, training, test, curvature, 3).losses);
    CHECK(choice.losses.begin()->first <= choice.rate / 8);
    for (const tuning::Choice& each : {choice, choose_rate(loop, training, test, {1e5, 1e5}, 1)})
      CHECK(each.losses.at(each.rate) < 1.03 * best);
  }
}

}  // namespace
}  // namespace sgdcast::testing
