#pragma once

#include <cstring>

#include "core/numbers.hpp"

// After the parameters of a lambda that a kernel calls.
#define SGDCAST_LAMBDA __attribute__((always_inline))

namespace sgdcast {

/// Four doubles in one vector register.
using Quad = double __attribute__((vector_size(32)));

// At the address of any double.
SGDCAST_INLINE Quad load(const double* first) {
  Quad quad;
  std::memcpy(&quad, first, sizeof quad);
  return quad;
}
SGDCAST_INLINE void store(double* first, Quad quad) { std::memcpy(first, &quad, sizeof quad); }
SGDCAST_INLINE void add_to(double* first, Quad quad) { store(first, load(first) + quad); }

SGDCAST_INLINE Quad root(Quad x) { return Quad{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])}; }
SGDCAST_INLINE double lane_sum(Quad x) { return (x[0] + x[2]) + (x[1] + x[3]); }

}  // namespace sgdcast
