#pragma once

#include "core/numbers.hpp"

namespace sgdcast {

/// Four doubles in one vector register.
using Quad = double __attribute__((vector_size(32)));
/// The same at the address of any double.
using StoredQuad = double __attribute__((vector_size(32), aligned(8)));

SGDCAST_INLINE StoredQuad& quad_at(double* first) { return *reinterpret_cast<StoredQuad*>(first); }
SGDCAST_INLINE Quad load(const double* first) { return *reinterpret_cast<const StoredQuad*>(first); }

SGDCAST_INLINE Quad root(Quad x) { return Quad{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])}; }
SGDCAST_INLINE double lane_sum(Quad x) { return (x[0] + x[2]) + (x[1] + x[3]); }

}  // namespace sgdcast
