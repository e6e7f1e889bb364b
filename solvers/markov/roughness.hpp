#pragma once

#include "core/numbers.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// One jump from a point may land on a curve, between sharp edges, or with an infinite density. The law becomes smooth
/// only as jumps add up. These are the last updates at which it is still:
struct Roughness {
  double spiky = 0;  ///< so far from smooth that only its distribution function can converge;
  double sharp = 0;  ///< in need of finer cells than a normal law of its width.
};

/// For a chain in a plane. It is judged by how slowly the powers of the first jump's characteristic function fall.
Roughness early_roughness(const UpdateChain& chain, const DensityProblem& problem);

}  // namespace sgdcast
