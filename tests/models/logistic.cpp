#include "logistic/logistic.hpp"

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Logistic random_model(size_t classes) {
  Random random(3, classes);
  Dataset data{Matrix(20, 3), Matrix(20, classes == 2 ? 1 : classes), {"a", "b", "c"}};
  random.fill_normal(data.inputs.values);
  for (size_t r = 0; r < 20; ++r) data.targets(r, classes == 2 ? 0 : r % classes) = classes == 2 ? r % 2 : 1;
  return {data, {}, true};
}

TEST_CASE("the gradient is the finite difference of the loss, which starts at the log of the classes") {
  for (const size_t classes : {2, 3, 5}) {
    const Logistic model = random_model(classes);
    Vector weights(model.dimension());
    CHECK(model.loss(weights) == near(std::log(classes), 1e-12));
    Random(1, 1).fill_normal(weights);
    Vector gradient(weights.size());
    model.gradients()->mean_gradient(weights, gradient);
    Vector differences;
    for (double& weight : weights) {
      weight += 1e-5;
      const double above = model.loss(weights);
      weight -= 2e-5;
      differences.push_back((above - model.loss(weights)) / 2e-5);
      weight += 1e-5;
    }
    CHECK(relative_error(gradient, differences) < 1e-7);
  }
}

// One weight, and the rows (x, y) = (1, 1), (1, 1), (1, 0), so the mean gradient is sigmoid(w) - 2/3.
double after_three_steps(const std::string& rule) {
  const Result result = answer(
      "model = { kind = 'logistic', data = [[1, 1], [1, 1], [1, 0]], intercept = false }\nstart.at = 2\n"
      "question = { kind = 'curve', methods = ['simulation'], times = [3] }\n"
      "[rule]\nlearning_rate = 0.1\nbatch_size = 'all'\n" +
      rule);
  return values(result, "simulation", "mean").back();
}

TEST_CASE("each optimiser follows its textbook recurrence") {
  struct Memory {
    double w = 2, u = 0, v = 0;
  };
  const auto by_hand = [](const std::function<void(Memory&, double g, int t)>& step) {
    Memory m;
    for (int t = 1; t <= 3; ++t) step(m, 1 / (1 + std::exp(-m.w)) - 2.0 / 3, t);
    return near(m.w, 1e-12);
  };
  const auto adam = [](Memory& m, double g, int t) {
    m.u = 0.9 * m.u + 0.1 * g;
    m.v = 0.999 * m.v + 0.001 * g * g;
    m.w -= 0.1 * m.u / (1 - std::pow(0.9, t)) / (std::sqrt(m.v / (1 - std::pow(0.999, t))) + 1e-8);
  };
  CHECK(after_three_steps("kind = 'adam'\nweight_decay = 0.3") ==
        by_hand([&](Memory& m, double g, int t) { adam(m, g + 0.3 * m.w, t); }));
  CHECK(after_three_steps("kind = 'adamw'") == by_hand([&](Memory& m, double g, int t) {
          m.w *= 1 - 0.1 * 0.01;
          adam(m, g, t);
        }));
  CHECK(after_three_steps("kind = 'rmsprop'") == by_hand([](Memory& m, double g, int) {
          m.v = 0.99 * m.v + 0.01 * g * g;
          m.w -= 0.1 * g / (std::sqrt(m.v) + 1e-8);
        }));
  CHECK(after_three_steps("kind = 'sign'") == near(1.7, 1e-12));
  CHECK(after_three_steps("momentum = 0.5\nmomentum_form = 'buffer'\nnesterov = true\nclip_norm = 0.1") ==
        by_hand([](Memory& m, double g, int) {
          g *= 0.1 / (std::abs(g) + 1e-6);
          m.u = 0.5 * m.u + g;
          m.w -= 0.1 * (g + 0.5 * m.u);
        }));
}

TEST_CASE("a target with one class is refused") {
  CHECK_MENTIONS(refusal("model = { kind = 'logistic', data = [[1, 1], [2, 1]] }\nrule.learning_rate = 1\n"
                         "question = { kind = 'curve', until = 5 }"),
                 "one class only");
}

}  // namespace
}  // namespace sgdcast::testing
