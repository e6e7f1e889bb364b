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
    Vector term(masses.begin(), masses.end());
    scale(term, shift(h));
    resolvent.forward(term);
    std::ranges::copy(term, masses.begin());
    Vector solved;
    double before = 0;
    double laguerre = 1;
    for (size_t n = 1; n < solves; ++n) {
      solved = term;
      resolvent.forward(solved);
      add_scaled(term, -shift(h), solved);
      const double next = ((2.0 * n - 1 - root) * laguerre - (n - 1.0) * before) / n;
      before = laguerre;
      laguerre = next;
      add_scaled(masses, laguerre, term);
    }
  }
};

}  // namespace sgdcast
