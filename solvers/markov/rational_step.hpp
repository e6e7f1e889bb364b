#pragma once

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// exp(h A') by a rational function with one real pole, eight times over: order 8, and L-stable. One factorisation of
/// (shift(h) - A) serves the whole step, and its accuracy for slow modes carries over to any h.
///
/// With W = shift (shift - A')^-1 the step is the sum over n < 8 of L_n(x) (1 - W)^n W, where L_n are Laguerre
/// polynomials and x = shift h is the root of L_8 that makes it stable.
struct RationalStep {
  static constexpr size_t solves = 8;
  static constexpr int order = 8;
  static constexpr double root = 4.2667001702876588;

  static double shift(double h) { return root / h; }

  static void take(const Resolvent& resolvent, double h, Span masses) {
    std::array<double, solves> laguerre{1, 1 - root};
    for (size_t n = 2; n < solves; ++n)
      laguerre[n] = ((2.0 * n - 1 - root) * laguerre[n - 1] - (n - 1.0) * laguerre[n - 2]) / n;
    sum_series(resolvent, shift(h), laguerre, masses);
  }

  /// (1 + A')^count in place of the exponential, for a count of 16 or more whose `shift` is about the resolvent's. Its
  /// series has Meixner's polynomials, the sums over k of C(n, k) C(count, k) (-shift)^k.
  static void take_power(const Resolvent& resolvent, double shift, double count, Span masses) {
    std::array<double, solves> meixner{};
    for (size_t n = 0; n < solves; ++n) {
      double term = 1;
      for (size_t k = 0; k <= n; term *= -shift * (count - k) * (n - k) / square(k + 1.0), ++k) meixner[n] += term;
    }
    sum_series(resolvent, shift, meixner, masses);
  }

 private:
  static void sum_series(const Resolvent& resolvent, double shift, View coefficients, Span masses) {
    Vector term(masses.begin(), masses.end());
    scale(term, shift);
    resolvent.forward(term);
    std::ranges::copy(term, masses.begin());
    Vector solved;
    for (const double coefficient : coefficients.subspan(1)) {
      solved = term;
      resolvent.forward(solved);
      add_scaled(term, -shift, solved);
      add_scaled(masses, coefficient, term);
    }
  }
};

}  // namespace sgdcast
