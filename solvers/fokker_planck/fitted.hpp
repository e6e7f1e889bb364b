#pragma once

#include "fokker_planck/coefficients.hpp"
#include "fokker_planck/legs.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

struct Fitting {
  const Matrix* peclets = nullptr;  ///< From `link_peclets`, in place of the trapezoid rule.
  /// Along an axis without noise fitted rates are of first order, and their false diffusion helps paths over barriers.
  /// This allows upwind differences of fifth order instead, some of whose rates are negative.
  bool may_go_negative = false;
};

/// The diffusion as a true Markov chain: second order, never negative, and exact for the equilibrium of a linear drift.
///
/// Selling's algorithm writes the diffusion as a positive sum of e e' over lattice directions e, and along each the
/// rates are fitted exponentially (Scharfetter-Gummel). A target or an absorbing wall is met where it really lies
/// between two nodes (Shortley-Weller). Nodes inside the target get `arrive` and no jumps.
JumpChain fitted_chain(const GridCoefficients& coefficients, const Legs& legs, const Fitting& fitting, Effort& effort);

}  // namespace sgdcast
