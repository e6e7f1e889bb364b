#pragma once

#include <cstdint>

#include "core/simd.hpp"

namespace sgdcast {

/// Pairs of normals from 32 bits for a radius and 32 for an angle, a register at a time. The polynomials are fitted
/// over the ranges that they meet.
template <size_t bytes>
struct BoxMuller {
  using Reals = Simd<float, bytes>;
  using Bits = Simd<std::int32_t, bytes>;

  /// -2 ln u, for u = |bits + 1/2| / 2^31.
  static SGDCAST_INLINE Reals squared_radius(Bits bits) {
    constexpr float middle = std::numbers::sqrt2_v<float>;
    constexpr float offset = -0.693147F;  // Not quite -ln 2, so that rounding leaves nothing below zero.
    // u = m / 2^e with m from 1 to 2, and ln(m / root 2) = 2 atanh(z).
    const auto u = reinterpret_cast<Bits>(real(bits) * 0x1p-31F + 0x1p-32F);
    const auto m = reinterpret_cast<Reals>((u & mantissa) | one);
    const Reals z = (m - middle) / (m + middle);
    const Reals z2 = z * z;
    const Reals octaves = real(~u & one) * (0x1p-22F * std::numbers::ln2_v<float>)+offset;
    return octaves + z * (-3.99999976F + z2 * (-1.33311248F + z2 * -0.825927507F));
  }

  /// The top bit picks a half of the circle, and bits 1 to 22 the middle of one of its equal arcs.
  static SGDCAST_INLINE std::pair<Reals, Reals> point(Reals squared, Bits angle) {
    const Reals x = reinterpret_cast<Reals>((angle & (mantissa - 1)) | (one + 1)) - 1.5F;
    const Reals x2 = x * x;
    // Of half the angle, times root two.
    const Reals sine =
        x * (term(1, 1) + x2 * (term(3, -0.166666507) + x2 * (term(5, 0.00833197866) + x2 * term(7, -0.000194956364))));
    const Reals cosine =
        term(0, 1) + x2 * (term(2, -0.499998948) + x2 * (term(4, 0.0416562946) + x2 * term(6, -0.00135978231)));
    const auto radius = reinterpret_cast<Reals>(reinterpret_cast<Bits>(root(squared)) ^ (angle & INT32_MIN));
    const Reals along = radius * sine;
    return {radius - along * sine, along * cosine};
  }

 private:
  static constexpr std::int32_t mantissa = (1 << 23) - 1;
  static constexpr std::int32_t one = 127 << 23;

  static SGDCAST_INLINE Reals real(Bits bits) { return __builtin_convertvector(bits, Reals); }

  static consteval float term(int power, double coefficient) {
    for (int k = 0; k < power; ++k) coefficient *= pi / 2;
    return static_cast<float>(std::numbers::sqrt2 * coefficient);
  }
};

}  // namespace sgdcast
