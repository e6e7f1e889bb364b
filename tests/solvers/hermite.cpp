// The Hermite series against the closed forms of linear chains.
#include "hermite/equilibrium.hpp"
#include "hermite/series.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

// H = z - v, where z takes the values 2 and -1/2 with probabilities 1/5 and 4/5: variance 1, third moment 3/2.
Matrix skewed_taylor(size_t degree) {
  Matrix taylor(degree + 1, degree + 1);
  for (size_t k = 1; k <= degree; ++k) {
    double binomial = 1;
    for (size_t j = 0; j <= k; binomial *= (k - j) / (j + 1.0), ++j)
      taylor(k, j) = binomial * std::pow(-1, j) * (0.2 * std::pow(2, k - j) + 0.8 * std::pow(-0.5, k - j));
  }
  return taylor;
}

TEST_CASE("each order of the series gains one power of the rate in the variance") {
  for (size_t order = 0; order < 4; ++order) {
    const auto error = [&](double rate) {
      return HermiteSeries(skewed_taylor(10), rate, 4).moment(2, 0, order) / (rate / (2 - rate)) - 1;
    };
    CHECK(std::log2(error(0.02) / error(0.01)) == near(order + 1, 0.01));
  }
}

TEST_CASE("the drawn series has mass one and the chain's third moment about its centre") {
  const double rate = 0.02;
  const HermiteSolution found = sum_hermite_series(skewed_taylor(hermite_degree(4)), rate, 7, 4, {{7}}, {}, {});
  const Vector& w = found.density.picture.axes[0];
  double third = 0;
  for (size_t k = 0; k < w.size(); ++k)
    third += found.density.picture.values[k] * std::pow(w[k] - 7, 3) * (w[1] - w[0]);
  CHECK(found.density.summary.stop == Stop::converged);
  CHECK(found.density.mass[0] == near(1, 1e-9));
  CHECK(found.density.mean[0] == near(7, 1e-12));
  CHECK(third == near(1.5 * std::pow(rate, 3) / (1 - std::pow(1 - rate, 3)), 1e-4));
}

}  // namespace
}  // namespace sgdcast::testing
