#include "core/scalar_search.hpp"
#include "core/vector_math.hpp"
#include "sgdcast/random.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("the vector functions are within four units of the last place") {
  Random random(0, 0);
  double worst = 0;
  const auto compare = [&](double got, long double exact) {
    worst = std::max(worst, or_inf(static_cast<double>(std::abs((got - exact) / exact))));
  };
  for (int k = 0; k < 100'000; ++k) {
    const double x = (2 * random.uniform() - 1) * (k % 3 == 0 ? 700 : k % 3 == 1 ? 3 : 1e-6);
    const long double wide = x;
    compare(vector_exp(x), std::exp(wide));
    compare(vector_log(1 + std::abs(x)), std::log(static_cast<long double>(1 + std::abs(x))));
    if (std::abs(x) > 1) compare(vector_asinh(x), std::asinh(wide));
    compare(vector_tanh(x), std::tanh(wide));
    compare(vector_sigmoid(x), 1 / (1 + std::exp(-wide)));
  }
  CHECK(worst < 4 * 0x1p-52);
  CHECK(vector_exp(709.7) == near(std::exp(709.7), 1e-15));
  CHECK(Vector{vector_exp(710), vector_exp(inf), vector_exp(-inf), vector_exp(0)} == Vector{inf, inf, 0, 1});
  CHECK(Vector{vector_tanh(-inf), vector_tanh(0), vector_sigmoid(-inf), vector_sigmoid(inf)} == Vector{-1, 0, 0, 1});
  CHECK(std::isnan(vector_exp(std::nan(""))));
  CHECK(std::isnan(vector_tanh(std::nan(""))));
}

TEST_CASE("scalar searches find a root and the lowest of several minima") {
  CHECK(find_root([](double x) { return x * x - 2; }, 0, 2) == near(std::numbers::sqrt2, 1e-14));
  const auto wells = [](double x) { return x > 9 ? inf : std::min(square(x - 1) + 1, square(x - 7.3)); };
  CHECK(scan_minimum(wells, 0, 10, 20).at == near(7.3, 1e-6));
}

}  // namespace
}  // namespace sgdcast::testing
