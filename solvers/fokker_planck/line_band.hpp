#pragma once

#include <array>

#include "fokker_planck/stencils.hpp"

namespace sgdcast {

/// The drift and diffusion terms of the forward equation on a line, multiplied out into nine diagonals.
class LineBand {
 public:
  explicit LineBand(size_t cells);

  /// To the second derivative of the diffusion times the masses, less the first of the drift times them.
  void set(const AxisOperator& first, View drift, const AxisOperator& second, View diffusion);
  /// It lasts until the next product.
  View times(View masses);

 private:
  Vector entries_;  ///< (four rows, diagonal, row among the four)
  Vector product_;
  /// The four nodes before the first, and the eight from the last whole four on. They wrap round: beyond a wall the
  /// entries are zero.
  std::array<size_t, 12> beyond_;
};

}  // namespace sgdcast
