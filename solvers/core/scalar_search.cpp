#include "core/scalar_search.hpp"

#include <boost/math/tools/minima.hpp>
#include <boost/math/tools/toms748_solve.hpp>

#include "core/numbers.hpp"

namespace sgdcast {
namespace {

// Both searches fit curves through the values, which must therefore stay finite.
double bounded(double value) { return std::clamp(or_inf(value), -1e100, 1e100); }

}  // namespace

double find_root(const ScalarFunction& f, double low, double high, int bits) {
  const auto finite = [&](double x) { return bounded(f(x)); };
  const double at_low = finite(low);
  const double at_high = finite(high);
  if (at_low * at_high > 0) throw SolverError("a root search found no change of sign");
  std::uintmax_t evaluations = 300;
  const auto [left, right] = boost::math::tools::toms748_solve(
      finite, low, high, at_low, at_high, boost::math::tools::eps_tolerance<double>(bits), evaluations);
  return (left + right) / 2;
}

ScalarMinimum find_minimum(const ScalarFunction& f, double low, double high, int bits) {
  // Brent's tolerance has an absolute part, so the search runs on the unit interval.
  std::uintmax_t evaluations = 200;
  const auto [share, value] = boost::math::tools::brent_find_minima(
      [&](double u) { return bounded(f(low + u * (high - low))); }, 0.0, 1.0, bits, evaluations);
  return {low + share * (high - low), value >= 1e100 ? inf : value};
}

ScalarMinimum scan_minimum(const ScalarFunction& f, double low, double high, int samples, int bits) {
  const double step = (high - low) / (samples - 1);
  ScalarMinimum best{low, inf};
  for (int i = 0; i < samples; ++i) {
    const double value = f(low + i * step);
    if (value < best.value) best = {low + i * step, value};
  }
  const ScalarMinimum refined = find_minimum(f, std::max(low, best.at - step), std::min(high, best.at + step), bits);
  return refined.value <= best.value ? refined : best;
}

}  // namespace sgdcast
