#pragma once

#include <array>

#include "linear/matrix.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// The k-th of a sequence that fills (0, 1) evenly and has no period. Each `kind` up to 3 gives an unrelated one.
inline double scattered(size_t k, size_t kind) {
  constexpr std::array primes{2, 3, 7, 5};
  return std::fmod((2 * k + 1) * (1 + std::sqrt(primes.at(kind))) / 4, 1);
}

/// (value, point): the drifts, and then the diffusions along the axes.
Matrix values_at(const DriftDiffusion& model, View points, double time);

}  // namespace sgdcast
