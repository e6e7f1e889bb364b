// A learning model of your own, run under several rules: one weight w on the Poisson loss e^w - y w, for counts y.
// The best weight is the logarithm of their mean.

#include <array>
#include <cmath>
#include <iostream>
#include <sgdcast/learning.hpp>

namespace {

using Input = std::span<const double>;

constexpr std::array<double, 4> counts{1, 2, 4, 5};
constexpr double mean_count = 3;

class OneCount final : public sgdcast::SampleGradients {
 public:
  using SampleGradients::SampleGradients;

  void draw(sgdcast::Random& /*random*/, const std::size_t* rows) override { count_ = counts.at(rows[0]); }
  void gradient(Input weights, std::span<double> out) override { out[0] = std::exp(weights[0]) - count_; }

 private:
  double count_ = 0;
};

class Poisson final : public sgdcast::LearningModel {
 public:
  std::size_t dimension() const override { return 1; }
  std::size_t rows() const override { return counts.size(); }
  std::unique_ptr<sgdcast::Gradients> gradients() const override { return std::make_unique<OneCount>(*this); }
  bool has_loss() const override { return true; }
  double loss(Input weights) const override { return std::exp(weights[0]) - mean_count * weights[0]; }
};

void train(const char* name, const std::string& rule, int updates, double known) {
  auto problem = sgdcast::Problem::from_text("rule = { " + rule + " }\nquestion.kind = 'curve'");
  problem.set("question.times", std::to_string(updates));
  const sgdcast::Result result = sgdcast::run(problem, std::make_shared<Poisson>());
  std::cout << name << ": " << result.at("simulation").at("mean").values.back() << " (closed form " << known << ")\n";
}

}  // namespace

int main() {
  try {
    train("one step of Newton's method", "learning_rate = 1, batch_size = 'all', precondition = 'inverse_hessian'", 1,
          mean_count - 1);
    train("momentum on whole epochs", "learning_rate = 0.1, momentum = 0.5, batch_size = 4, order = 'shuffled'", 100,
          std::log(mean_count));
    train("conjugate gradient", "kind = 'conjugate_gradient'", 30, std::log(mean_count));
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
