// A user's own model gets from its gradients alone what the built-in one gets from its formulas.
#include <fmt/format.h>

#include "sgdcast/learning.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

constexpr std::array<std::array<double, 2>, 4> table{{{0.5, 1}, {-1, 0.3}, {2, -1}, {0.2, 2}}};

struct Line final : LearningModel {
  struct Rows final : SampleGradients {
    using SampleGradients::SampleGradients;
    void draw(Random& /*random*/, const size_t* rows) override { row = rows[0]; }
    void gradient(View w, Span out) override {
      out[1] = w[0] * table[row][0] + w[1] - table[row][1];
      out[0] = out[1] * table[row][0];
    }
    size_t row = 0;
  };

  size_t dimension() const override { return 2; }
  size_t rows() const override { return table.size(); }
  std::unique_ptr<Gradients> gradients() const override { return std::make_unique<Rows>(*this); }
  bool has_loss() const override { return true; }
  double loss(View w) const override {
    double total = 0;
    for (const auto& [x, y] : table) total += square(w[0] * x + w[1] - y) / 8;
    return total;
  }
};

constexpr const char* built_in =
    "model = { kind = 'least_squares', data = [[0.5, 1], [-1, 0.3], [2, -1], [0.2, 2]] }\n";

Result own(const std::string& toml) { return run(Problem::from_text(toml), std::make_shared<Line>()); }

TEST_CASE("a model of one's own follows the built-in one under every rule") {
  for (const std::string rule :
       {"order = 'sequential', momentum = 'adaptive', anneal = { after = 5, offset = 3 }, momentum_ramp = true",
        "order = 'sequential', momentum = 'adaptive', momentum_cap = true, batch_size = 3",
        "batch_size = 'all', momentum = 'adaptive', momentum_cap = true", "order = 'sequential', momentum = 'optimal'",
        "order = 'sequential', momentum = 0.5, batch_size = '1 + t/4', average_after = 8",
        "order = 'sequential', precondition = 'inverse_hessian'",
        "order = 'sequential', anneal = { after = 'drift', warm_up = 4 }, momentum = 'adaptive'"}) {
    const std::string rest = "start.at = [1, -1]\nrule = { learning_rate = 0.3, " + rule +
                             " }\nquestion = { kind = 'curve', times = [3, 30], methods = ['simulation'] }";
    CAPTURE(rule);
    CHECK(relative_error(values(own(rest), "simulation", "mean"),
                         values(answer(built_in + rest), "simulation", "mean")) < 1e-7);
  }
}

TEST_CASE("its random runs have the exact mean, and its curvature is the Hessian's") {
  const std::string curve = "rule = { learning_rate = 'auto' }\nquestion = { kind = 'curve', times = [5, 20] }";
  const Result runs = own(curve);
  Problem same = Problem::from_text(built_in + curve);
  same.set("rule.learning_rate", fmt::format("{}", scalar(runs, "simulation", "chosen_rate")));
  CHECK(standard_errors(runs.at("simulation"), run(same).at("exact"), "mean") < 4.5);

  const std::string stability = "question.kind = 'stability'";
  CHECK(scalar(own(stability), "power_iteration", "largest_eigenvalue") ==
        near(scalar(answer(built_in + stability), "exact", "largest_eigenvalue"), 0.03));
}

TEST_CASE("what it offers no view for is refused") {
  CHECK_MENTIONS(refusal([] { own("question.kind = 'equilibrium'"); }), "curve or stability");
  CHECK_MENTIONS(refusal([] { own(std::string(built_in) + "question.kind = 'stability'"); }), "given by the program");
  CHECK_MENTIONS(refusal([] { own("rule.output_rate = 0.1\nquestion.kind = 'stability'"); }), "rule.output_rate");
}

}  // namespace
}  // namespace sgdcast::testing
