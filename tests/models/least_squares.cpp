#include <fmt/format.h>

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

}  // namespace
}  // namespace sgdcast::testing
