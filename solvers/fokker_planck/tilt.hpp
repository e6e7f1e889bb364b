#pragma once

#include <array>
#include <cmath>

namespace sgdcast {

/// The factor f = exp(half the integral of the Peclet number p) along a line of nodes, from the node at zero.
///
/// Since u'' + p u' = ((f u)'' - u f'') / f, differences for u'' whose rates are multiplied by f carry the drift at
/// their own order. They are in detailed balance with f^2, so that no error adds up on the way over a barrier.
class Tilt {
 public:
  static constexpr double steepest = 3;  ///< Beyond 5, the negative rates of fourth order outweigh the others.

  /// Of up to five nodes, through which p is a polynomial.
  void add(double place, double peclet) {
    for (std::size_t k = 0; k < count_; ++k) peclet = (peclet - terms_[k]) / (place - places_[k]);
    places_.at(count_) = place;
    terms_[count_++] = peclet;
  }

  double at(double place) const {
    if (count_ == 0) return 1;
    const double side = std::sqrt(0.15) * place;  // Gauss's rule of three nodes.
    return std::exp(place * (5 * peclet(place / 2 - side) + 8 * peclet(place / 2) + 5 * peclet(place / 2 + side)) / 36);
  }

 private:
  double peclet(double place) const {
    double value = 0;
    for (std::size_t k = count_; k-- > 0;) value = terms_[k] + (place - places_[k]) * value;
    return value;
  }

  std::array<double, 5> places_{}, terms_{};  ///< Newton's form.
  std::size_t count_ = 0;
};

}  // namespace sgdcast
