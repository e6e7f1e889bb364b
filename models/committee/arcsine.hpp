#pragma once

#include <array>

#include "core/quad.hpp"

namespace sgdcast {

/// Of y, which is at most 1/2 in size, and z = y^2. The Taylor series of (asin(y) - y) / y^3, economised on [0, 1/4].
SGDCAST_INLINE Quad small_arcsine(Quad y, Quad z) {
  constexpr std::array<double, 12> c{0.16666666666666646,  0.07500000000021978,   0.04464285710146497,
                                     0.030381947490254527, 0.022372043664706378,  0.017355334434132383,
                                     0.013928781847841392, 0.011882032645784928,  0.0077714397645414456,
                                     0.016129764409156828, -0.010908304349000406, 0.028285381520428275};
  const Quad z2 = z * z;
  const Quad z4 = z2 * z2;
  const Quad series =
      ((c[0] + c[1] * z) + z2 * (c[2] + c[3] * z)) +
      z4 * (((c[4] + c[5] * z) + z2 * (c[6] + c[7] * z)) + z4 * ((c[8] + c[9] * z) + z2 * (c[10] + c[11] * z)));
  return y + y * z * series;
}

/// Larger x use the half angle.
SGDCAST_INLINE Quad arcsine(Quad x) {
  const Quad size = x < 0 ? -x : x;
  const Quad z = size > 0.5 ? 0.5 - 0.5 * size : x * x;
  const Quad small = small_arcsine(size > 0.5 ? root(z) : size, z);
  const Quad angle = size > 0.5 ? pi / 2 - 2 * small : small;
  return x < 0 ? -angle : angle;
}

}  // namespace sgdcast
