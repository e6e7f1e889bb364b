#include <fmt/format.h>

#include "linear/matrix.hpp"
#include "sgdcast/random.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("the row named as limiting is the outlier, and leaving it out allows the rate promised") {
  const auto limits = [](std::string_view outlier) {
    return answer(
        fmt::format("question.kind = 'stability'\n[model]\nkind = 'least_squares'\n"
                    "data = [[0.5, 1], [-1, 0.3], {} [2, -1], [0.2, 2], [1, 1]]",
                    outlier));
  };
  const Result with = limits("[9, 0],");
  CHECK(values(with, "exact", "limiting_row")[0] == 3);
  CHECK(values(with, "exact", "max_rate_without")[0] == near(scalar(limits(""), "exact", "max_rate"), 1e-9));
}

TEST_CASE("with repeated features and more features than rows, the optimum is the one nearest the start") {
  const Result result = answer(R"(
    model = { kind = "least_squares", data = [[1, 1, 0, 3, 1], [0, 0, 1, 1, 2], [2, 2, 1, -1, 0]] }
    rule.learning_rate = 0.05
    start = { at = [1, -1, 0, 0, 0], std = 0.3 }
    question = { kind = "curve", times = [0, 10, 10000], methods = ["exact", "simulation"] })");
  CHECK(values(result, "exact", "excess_loss").back() < 1e-20);
  CHECK(values(result, "exact", "mean_square").back() == near(2 * 0.09, 1e-10));
  for (const char* name : {"mean", "mean_square", "excess_loss"}) {
    CHECK(standard_errors(result.at("simulation"), result.at("exact"), name) < 4);
  }
}

// Mixed features, one of them twice, in units from 1e-6 to 1e12. `decades` 0 gives the same table in plain units.
Problem in_units(size_t rows, size_t features, double decades) {
  Random random(features, 0);
  Matrix table(rows, features + 1);
  random.fill_normal(table.values);
  for (size_t r = 0; r < rows; ++r) {
    table(r, features) += table(r, 0) - table(r, 2);
    table(r, 1) += 300;
    for (size_t j = 0; j < features; ++j) table(r, j) *= std::pow(10, decades * (j % 7 == 1 ? 2 : std::sin(3.0 * j)));
    table(r, 3) = table(r, 1);
  }
  Problem problem = Problem::from_text(R"(model.kind = 'least_squares'
    rule = { learning_rate = 1, batch_size = 'all', precondition = 'inverse_hessian' }
    question = { kind = 'curve', times = [0, 1], methods = ['gaussian'] })");
  problem.set_table("model.data", features + 1, table.values);
  return problem;
}

TEST_CASE("the least loss does not depend on the features' units, in a narrow, a wide or a short table") {
  for (const auto& [rows, features] : {std::pair(40, 6), {300, 210}, {30, 210}}) {
    const Vector plain = values(run(in_units(rows, features, 0)), "gaussian", "excess_loss");
    const Vector scaled = values(run(in_units(rows, features, 6)), "gaussian", "excess_loss");
    CAPTURE(features);
    CHECK(scaled[0] == near(plain[0], 1e-8));
    CHECK(scaled[1] < 1e-12);
  }
}

TEST_CASE("a duration beside the two timestamps that give it adds nothing, and takes nothing from a tiny feature") {
  const auto first_excess = [](bool raw) {
    Random random(2, 0);
    Vector table;
    for (int row = 0; row < 50; ++row) {
      const double start = 60'000.0 * row + random.below(1000);
      const double duration = random.below(5000);
      const double strain = random.normal();
      const double load = strain + duration / 1000 + random.normal();
      append(table, raw ? Vector{1.7e12 + start, 1.7e12 + start + duration, duration, 1e-7 * strain, load}
                        : Vector{start / 1e6, duration / 1000, strain, load});
    }
    Problem problem = Problem::from_text(
        "model.kind = 'least_squares'\nrule.learning_rate = 0\nquestion = { kind = 'curve', times = [0], methods = "
        "['exact'] }");
    problem.set_table("model.data", table.size() / 50, table);
    return values(run(problem), "exact", "excess_loss")[0];
  };
  CHECK(first_excess(true) == near(first_excess(false), 1e-5));
}

}  // namespace
}  // namespace sgdcast::testing
