#include "linear/tail.hpp"

#include "core/scalar_search.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("the tail index is two at the limit of the mean square") {
  // With batches of B that limit is where the sum of rate l / (2 B - (B + 1) rate l) is one.
  const Vector eigenvalues{1, 0.4};
  for (const size_t batch : {1, 2}) {
    const auto load = [&](double rate) {
      return rate / (2 * batch - (batch + 1) * rate) + 0.4 * rate / (2 * batch - (batch + 1) * 0.4 * rate) - 1;
    };
    CHECK(tail_index({eigenvalues}, find_root(load, 0.01, 0.99), batch, {}).value_or(0) == near(2, 0.02));
  }
}

TEST_CASE("a rare long row sets the tail") {
  ModeInputs inputs{{1.0999}, Matrix(2, 1), {0.9999, 0.0001}};
  inputs.rows.values = {1, std::sqrt(1000)};
  const auto gap = [](double k) { return 0.9999 * std::pow(0.99, k) + 0.0001 * std::pow(9, k) - 1; };
  CHECK(tail_index(inputs, 0.01, 1, {}).value_or(0) == near(find_root(gap, 0.5, 10), 0.02));
  CHECK(tail_index(inputs, 0.0019, 1, {}) == inf);
  CHECK(tail_index(inputs, 2.5, 1, {}) == 0);
}

}  // namespace
}  // namespace sgdcast::testing
