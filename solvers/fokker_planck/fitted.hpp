#pragma once

#include "fokker_planck/coefficients.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// The diffusion as a true Markov chain: second order, never negative, and exact for the equilibrium of a linear drift.
///
/// Selling's algorithm writes the diffusion as a positive sum of e e' over lattice directions e, and along each the
/// rates are fitted exponentially (Scharfetter-Gummel). A target or an absorbing wall is met where it really lies
/// between two nodes (Shortley-Weller). Nodes inside the target, which may be empty, get `arrive` and no jumps.
JumpChain fitted_chain(const GridCoefficients& coefficients, const Condition& target, Effort& effort);

}  // namespace sgdcast
