#pragma once

#include <bit>
#include <cstdint>

#include "core/numbers.hpp"

// Branch-free elementary functions that vectorise inside a kernel. Each is within a few units of the last place.
namespace sgdcast {

/// e^r - 1 for |r| <= ln(2)/2: the Taylor series through r^13.
SGDCAST_INLINE double reduced_expm1(double r) {
  const double r2 = r * r;
  const double r4 = r2 * r2;
  const double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  return r + r2 * (low + r4 * (middle + r4 * high));
}

/// x = k ln 2 + r, as 2^(k - 1) and e^r - 1. Needs -707 <= x <= 710.
struct ExponentialParts {
  double half_power;
  double rest;
};

SGDCAST_INLINE ExponentialParts exponential_parts(double x) {
  constexpr double rounder = 0x1.8p52;
  const double shifted = x * std::numbers::log2e + rounder;
  const double k = shifted - rounder;
  const double r = (x - k * 0x1.62e42fee00000p-1) - k * 0x1.a39ef35793c76p-33;
  return {std::bit_cast<double>((std::bit_cast<std::uint64_t>(shifted) + 1022) << 52), reduced_expm1(r)};
}

/// Zero below e^-707.
SGDCAST_INLINE double vector_exp(double x) {
  const double capped = x > 710 ? 710 : x;
  const ExponentialParts parts = exponential_parts(capped < -707 ? -707 : capped);
  return x < -707 ? 0 : parts.half_power * (2 + 2 * parts.rest);
}

/// For a finite x of at least one. With x = 2^k m and m near one, ln m = 2 atanh((m - 1)/(m + 1)).
SGDCAST_INLINE double vector_log(double x) {
  const std::uint64_t k = (std::bit_cast<std::uint64_t>(x) - 0x3fe6a09e667f3bcdU) >> 52;
  const auto m = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) - (k << 52));
  const double z = (m - 1) / (m + 1);
  const double y = z * z;
  const double y2 = y * y;
  const double y4 = y2 * y2;
  const double series = ((2.0 / 3 + y * (2.0 / 5)) + y2 * (2.0 / 7 + y * (2.0 / 9))) +
                        y4 * (((2.0 / 11 + y * (2.0 / 13)) + y2 * (2.0 / 15 + y * (2.0 / 17))) + y4 * (2.0 / 19));
  return (std::bit_cast<double>(k | 0x4330000000000000U) - 0x1p52) * std::numbers::ln2 + z * (2 + y * series);
}

/// For x below 1e200. Its error is absolute, and all that is below 2^-300, or NaN, counts as that.
SGDCAST_INLINE double floored_log(double x) {
  const double raised = x * 0x1p300;
  return vector_log(raised > 1 ? raised : 1) - 300 * std::numbers::ln2;
}

/// Its error is absolute near zero. Beyond 1e150 in size it returns x.
SGDCAST_INLINE double vector_asinh(double x) {
  const double size = std::abs(x);
  const double value = std::copysign(vector_log(size + std::sqrt(size * size + 1)), x);
  return size < 1e150 ? value : x;
}

SGDCAST_INLINE double vector_sigmoid(double x) { return 1 / (1 + vector_exp(-x)); }

SGDCAST_INLINE double vector_tanh(double x) {
  const double size = std::abs(x);
  const ExponentialParts parts = exponential_parts(size > 20 ? -40 : -2 * size);
  const double power = 2 * parts.half_power;
  const double expm1 = power * parts.rest + (power - 1);
  return std::copysign(expm1 / (2 + expm1), x);
}

}  // namespace sgdcast
