#include "linear/tail.hpp"

#include <boost/math/distributions/binomial.hpp>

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

TEST_CASE("a high index is set by directions that typical ones seldom reach") {
  // With two eigenvalues a direction is one angle. The rates make that power's operator on it marginal, by quadrature.
  struct Case {
    size_t high;
    double low;
    size_t batch;
    double rate;
    double index;
  };
  for (const Case& each : {Case{1, 0.17, 1, 0.10928, 4},
                           {1, 0.17, 1, 0.057505, 30},
                           {5, 0.1, 1, 0.079167, 20},
                           {1, 0.17, 32, 0.72075, 40}}) {
    CAPTURE(each.index);
    Vector eigenvalues(100, each.low);
    std::fill_n(eigenvalues.begin(), each.high, 1);
    CHECK(tail_index({eigenvalues}, each.rate, each.batch, {}).value_or(0) == near(each.index, 0.02));
  }
}

TEST_CASE("batches that hold a rare row many times set the tail") {
  // Each row moves one weight, so each weight has a binomial sum of its own.
  constexpr size_t batch = 16;
  const Vector chances{0.6, 0.3, 0.09, 0.01};
  const Vector lengths{1.5, 4, 10, 60};
  ModeInputs inputs{Vector(4), Matrix(4, 4), chances};
  for (size_t i = 0; i < 4; ++i) {
    inputs.rows(i, i) = std::sqrt(lengths[i]);
    inputs.eigenvalues[i] = chances[i] * lengths[i];
  }
  for (const double rate : {0.07, 0.2}) {
    const auto gap = [&](double k) {
      double most = 0;
      for (size_t i = 0; i < 4; ++i) {
        const boost::math::binomial copies(batch, chances[i]);
        double moment = 0;
        for (size_t n = 0; n <= batch; ++n)
          moment += pdf(copies, n) * std::pow(std::abs(1 - rate * lengths[i] * n / batch), k);
        most = std::max(most, moment);
      }
      return most - 1;
    };
    CHECK(tail_index(inputs, rate, batch, {}).value_or(0) == near(find_root(gap, 1, 200), 0.02));
  }
}

}  // namespace
}  // namespace sgdcast::testing
