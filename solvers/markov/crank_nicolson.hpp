#pragma once

#include "core/numbers.hpp"

namespace sgdcast {

/// Crank-Nicolson in equal steps. The first two are each two backward Euler half steps (Rannacher), which stops a
/// narrow start from ringing. half_step(when, state) takes such a half step, with the operator of `when` steps in.
template <class HalfStep>
void crank_nicolson_steps(size_t steps, Span masses, HalfStep half_step) {
  Vector middle;
  for (size_t k = 0; k < steps; ++k) {
    if (k < 2) {
      half_step(k + 0.25, masses);
      half_step(k + 0.75, masses);
      continue;
    }
    middle.assign(masses.begin(), masses.end());
    half_step(k + 0.5, middle);
    scale(masses, -1);
    add_scaled(masses, 2, middle);
  }
}

}  // namespace sgdcast
