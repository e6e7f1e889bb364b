#pragma once

#include "committee/arcsine.hpp"
#include "committee/committee.hpp"

namespace sgdcast {

template <size_t N>
using Square = std::array<std::array<double, N>, N>;

/// The arcsine of a correlation that rounding may have carried past one.
SGDCAST_INLINE Quad clamped_arcsine(Quad correlation) {
  const Quad one = Quad{} + 1;
  const Quad x = correlation > 1 ? one : correlation < -1 ? -one : correlation;
  return Arcsine::angle(x, x * x);
}

/// The part of the chance that four Gaussian fields are all positive which their pairs do not give:
///
///     chance = 1/16 + sum over pairs of asin(correlation) / (8 pi) + this
class OrthantRemainder {
 public:
  OrthantRemainder();
  double of(const Square<4>& covariance) const;

 private:
  /// On [0, 1], in whole quads, for a field of which the others explain at most this share.
  struct Rule {
    double most_explained;
    Vector squares, weights;  ///< Of the nodes.
  };

  std::vector<Rule> rules_;
};

}  // namespace sgdcast
