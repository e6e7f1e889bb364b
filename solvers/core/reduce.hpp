#pragma once

#include "core/simd.hpp"

namespace sgdcast {

/// term(0) + ... + term(count - 1) in eight interleaved partial sums, which a kernel keeps in vector registers.
template <class Term>
SGDCAST_INLINE double interleaved_sum(size_t count, Term term) {
  Quad low{};
  Quad high{};
  size_t i = 0;
  for (; i + 8 <= count; i += 8) {
    low += Quad{term(i), term(i + 1), term(i + 2), term(i + 3)};
    high += Quad{term(i + 4), term(i + 5), term(i + 6), term(i + 7)};
  }
  double total = lane_sum(low + high);
  for (; i < count; ++i) total += term(i);
  return total;
}

SGDCAST_INLINE double inline_dot(const double* x, const double* y, size_t count) {
  return interleaved_sum(count, [=](size_t i) { return x[i] * y[i]; });
}

}  // namespace sgdcast
