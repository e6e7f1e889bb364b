#pragma once

#include "linear/arnoldi.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

struct Mode {
  Complex value;  ///< -decay rate + i frequency. For a chain it is the logarithm of the eigenvalue.
  ComplexVector vector;

  double rate() const { return -value.real(); }
};

struct ModeSearch {
  size_t count = 0;
  bool discrete = false;  ///< The chain has the probabilities of one step.
  bool forward = true;    ///< The vectors are masses. Otherwise they are observables.
  double resolution = 0;  ///< A pair whose frequency is below this share of its rate is two real modes.
  bool is_real = false;   ///< It is known that no mode oscillates.
  /// About the equilibrium. Vectors are measured against it, which under detailed balance makes the modes orthogonal.
  View masses;
};

/// The slowest modes by rising rate, and any that nearly tie with the last. A stationary one is left out, and a complex
/// pair counts once. Throws SolverError if they cannot be found on this grid.
///
/// The slowest need not be the nearest to zero, so ordinary modes come from Arnoldi's iteration on the propagator.
/// Rates that are tiny beside those come from the resolvent, eliminated without subtraction, at ever smaller shifts.
std::vector<Mode> slow_modes(const JumpChain& chain, const Grid& grid, const ModeSearch& search, Effort& effort);

inline bool has_exits(const JumpChain& chain) { return max_abs(chain.arrive) + max_abs(chain.lost) > 0; }

}  // namespace sgdcast
