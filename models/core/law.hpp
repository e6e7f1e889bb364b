#pragma once

#include "core/numbers.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

/// Nodes, and weights that sum to one.
struct Quadrature {
  Vector nodes;
  Vector weights;
};

/// The distribution of one random number.
struct Law {
  enum class Kind { normal, uniform, exponential, choice };

  Kind kind = Kind::normal;
  double mean = 0;
  double deviation = 1;  ///< The standard deviation. With the mean it fixes every kind but `choice`.
  Quadrature choices;

  static Law normal(double mean, double deviation) { return {Kind::normal, mean, deviation}; }
  static Law uniform(double low, double high) {
    return {Kind::uniform, (low + high) / 2, (high - low) / std::sqrt(12.0)};
  }
  static Law choice(Vector values, Vector probabilities);

  bool is_discrete() const { return kind == Kind::choice || deviation == 0; }
  double moment(int power) const;  ///< About zero.
  /// The density at its mean of the law plus a normal one of this deviation.
  double blurred_density(double blur) const;
  void fill(Random& random, Span values) const;

  /// The Gauss rule, exact for polynomials of degree below 2 count. A discrete law gives all its values.
  Quadrature gauss_rule(size_t count) const;
  /// About `count` evenly spread nodes, for integrands that are not smooth on the scale of the law.
  /// A normal law's are moved by `shift` times their spacing.
  Quadrature even_rule(size_t count, double shift = 0) const;
};

}  // namespace sgdcast
