#pragma once

#include "linear/matrix.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// The backward equation's solutions for one chain, and what they say of the masses that follow it.
struct PassageFuture {
  /// The chain must outlive it. The masses are what is left of the survival. `targets` are told apart in readings.
  PassageFuture(const JumpChain& jumps, const Grid& grid, View masses, double survival, size_t targets, Effort& effort);

  /// The rows of `probes`, and so the entries of a reading, which is their product with some masses.
  enum Probe : size_t {
    hit,       ///< The probability of ever arriving.
    delay,     ///< The mean of the time to arrive, counting runs that never do as zero.
    arriving,  ///< The flow into all targets. That into each follows.
  };

  const JumpChain& chain;
  Matrix probes;
  Vector miss;            ///< One minus `hit`, found without subtraction.
  double floor;           ///< The survival at infinite time.
  double coming_density;  ///< About the height of the density that is to come.
  double rational_cost;   ///< About the effort of one rational step, with its share of a factorisation.
  std::unique_ptr<Resolvent> resolvent;
};

}  // namespace sgdcast
