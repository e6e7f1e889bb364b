#pragma once

#include <array>
#include <cstddef>

// Weights of order eight that do not alias. Points are shared by a B-spline, whose spectrum falls as the eighth power
// beyond the cells' own, and a filter on the nodes then undoes its blur. Lagrange's weights have corners, and pass a
// hundredth of such waves.
namespace sgdcast::spline {

constexpr size_t width = 8;
constexpr size_t reach = 7;  ///< Of the filter. It then keeps long waves as well as Lagrange's weights do.

constexpr double binomial(size_t n, size_t k) { return k == 0 ? 1 : binomial(n - 1, k - 1) * n / k; }

/// (power, node): the weights as polynomials in the offset from the middle of the nodes.
constexpr auto terms = [] {
  constexpr double factorial = 5040;
  std::array<std::array<float, width>, width> all{};
  for (size_t k = 0; k < width * width; ++k) {
    const size_t power = k / width;
    const size_t node = k % width;
    double total = 0;
    for (size_t knot = 0; knot + node < width; ++knot) {
      double term = (knot % 2 == 0 ? 1 : -1) * binomial(width, knot) * binomial(width - 1, power) / factorial;
      for (size_t n = power + 1; n < width; ++n) term *= width - 0.5 - node - knot;
      total += term;
    }
    all.at(power).at(node) = static_cast<float>(total);
  }
  return all;
}();

/// The series of (asin(s) / s)^width in s^2 = sin(wave / 2)^2, which is minus a quarter of the second difference.
constexpr auto filter = [] {
  std::array<double, reach + 1> series{1};
  for (size_t factor = 0; factor < width; ++factor) {
    for (size_t n = reach; n > 0; --n) {
      for (size_t k = 1; k <= n; ++k)
        series.at(n) += series.at(n - k) * binomial(2 * k, k) / (size_t{1} << (2 * k)) / (2 * k + 1);
    }
  }
  std::array<float, 2 * reach + 1> taps{};
  for (size_t lag = 0; lag <= reach; ++lag) {
    double total = 0;
    for (size_t n = lag; n <= reach; ++n) total += series.at(n) * binomial(2 * n, n - lag) / (size_t{1} << (2 * n));
    taps.at(reach - lag) = taps.at(reach + lag) = static_cast<float>(lag % 2 == 0 ? total : -total);
  }
  return taps;
}();

}  // namespace sgdcast::spline
