#pragma once

#include "spectrum/modes.hpp"

namespace sgdcast {

/// An observable for each of the shapes, from a set with the same eigenvalues. Both are rescaled, and mixed among equal
/// eigenvalues, until the sum of |observable|^2 masses is one, and that of observable x shape is one for a mode's own
/// and zero for another's.
std::vector<ComplexVector> paired_observables(std::vector<Mode> observables, std::vector<Mode>& shapes, View masses);

}  // namespace sgdcast
