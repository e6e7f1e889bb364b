#pragma once

#include <array>
#include <bit>

#include "core/simd.hpp"

namespace sgdcast {

/// By Estrin's scheme, whose chains of operations are short.
template <size_t N, size_t First = 0, size_t Count = N>
SGDCAST_INLINE auto polynomial(const std::array<double, N>& c, Quad z) {
  if constexpr (Count == 1) {
    return c[First];
  } else {
    constexpr size_t low = std::bit_floor(Count - 1);
    Quad power = z;
    for (size_t degree = 1; degree < low; degree *= 2) power *= power;
    return polynomial<N, First, low>(c, z) + power * polynomial<N, First + low, Count - low>(c, z);
  }
}

/// The arcsine of x and its slope from z = x^2, for x up to 1 / Inverse in size. Its `Terms` leave only rounding.
template <int Inverse, size_t Terms>
struct ArcsineSeries {
  static constexpr double largest_square = 1.0 / (Inverse * Inverse);

  /// The Taylor series of (asin(x) - x) / x^3 in z. From the top down, each further term is traded for the lower ones
  /// of a Chebyshev polynomial on [0, largest_square].
  static constexpr std::array<double, Terms> terms = [] {
    constexpr size_t taylor_terms = 32;
    std::array<double, taylor_terms> c{1.0 / 6};
    for (size_t m = 1; m < taylor_terms; ++m) c[m] = c[m - 1] * (2 * m + 1) * (2 * m + 1) / ((2 * m + 2) * (2 * m + 3));
    for (size_t m = taylor_terms - 1; m >= Terms; --m) {
      double term = c[m];
      for (size_t j = m; j > 0; --j) {
        term *= -largest_square * (2 * j) * (2 * j - 1) / (4 * (m + j - 1) * (m - j + 1));
        c[j - 1] -= term;
      }
    }
    std::array<double, Terms> kept{};
    std::copy_n(c.begin(), Terms, kept.begin());
    return kept;
  }();

  static constexpr std::array<double, Terms> slope_terms = [] {
    std::array<double, Terms> c = terms;
    for (size_t m = 0; m < Terms; ++m) c[m] *= 2 * m + 3;
    return c;
  }();

  SGDCAST_INLINE static Quad angle(Quad x, Quad z) { return x + x * z * polynomial(terms, z); }
  SGDCAST_INLINE static Quad slope(Quad z) {
    return Inverse > 2 ? 1 + z * polynomial(slope_terms, z) : 1 / root(1 - z);
  }
};

using Within16th = ArcsineSeries<16, 4>;
using Within8th = ArcsineSeries<8, 5>;
using WithinQuarter = ArcsineSeries<4, 7>;
using WithinHalf = ArcsineSeries<2, 12>;

/// For any x: above 1/2 it uses the half angle.
struct Arcsine {
  SGDCAST_INLINE static Quad angle(Quad x, Quad z) {
    const Quad size = x < 0 ? -x : x;
    const Quad folded = size > 0.5 ? 0.5 - 0.5 * size : z;
    const Quad small = WithinHalf::angle(size > 0.5 ? root(folded) : size, folded);
    const Quad whole = size > 0.5 ? pi / 2 - 2 * small : small;
    return x < 0 ? -whole : whole;
  }
  SGDCAST_INLINE static Quad slope(Quad z) { return WithinHalf::slope(z); }
};

}  // namespace sgdcast
