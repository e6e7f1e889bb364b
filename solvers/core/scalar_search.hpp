#pragma once

#include <functional>

namespace sgdcast {

using ScalarFunction = std::function<double(double)>;

/// A root of f between two points where it has opposite signs (TOMS 748), to the given number of bits.
double find_root(const ScalarFunction& f, double low, double high, int bits = 50);

struct Bracket {
  double inside;
  double outside;

  double middle() const { return (inside + outside) / 2; }
};

/// Halves a bracket so many times about the place where a test ceases to hold.
template <class Test>
Bracket narrowed(Bracket bracket, int halvings, const Test& holds) {
  for (int k = 0; k < halvings; ++k) {
    const double middle = bracket.middle();
    (holds(middle) ? bracket.inside : bracket.outside) = middle;
  }
  return bracket;
}

struct ScalarMinimum {
  double at;
  double value;
};

/// A local minimum of f on [low, high] (Brent), located to the given number of bits.
ScalarMinimum find_minimum(const ScalarFunction& f, double low, double high, int bits = 26);

/// The same, about the best of `samples` evenly spaced points. f may be infinite.
ScalarMinimum scan_minimum(const ScalarFunction& f, double low, double high, int samples, int bits = 26);

}  // namespace sgdcast
