#pragma once

#include <optional>

#include "linear/matrix.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// The backward equation's solutions for one chain, and what they say of the masses that follow it.
struct PassageFuture {
  /// What steps in time are chosen by.
  struct Scales {
    double coming_density = 0;  ///< About the height of the density that is to come.
    double rational_cost = 0;   ///< About the effort of one rational step, with its share of a factorisation.
  };

  /// The chain must outlive it. The masses are what is left of the survival. `targets` are told apart in readings.
  /// With the `known` scales of a like chain, one that loses nothing needs no solve; it then has no delay and no
  /// resolvent.
  PassageFuture(const JumpChain& jumps, const Grid& grid, View masses, double survival, size_t targets, Effort& effort,
                std::optional<Scales> known = {});

  /// The rows of `probes`, and so the entries of a reading, which is their product with some masses.
  enum Probe : size_t {
    hit,       ///< The probability of ever arriving.
    delay,     ///< The mean of the time to arrive, counting runs that never do as zero.
    arriving,  ///< The flow into all targets. That into each follows.
  };

  const JumpChain& chain;
  Matrix probes;
  Vector miss;   ///< One minus `hit`, found without subtraction.
  double floor;  ///< The survival at infinite time.
  Scales scales;
  Vector visits;  ///< If the caller has set it: the mean time that the masses will spend at each node.
  std::unique_ptr<Resolvent> resolvent;

 private:
  void solve(const Grid& grid, View masses, Effort& effort);
};

}  // namespace sgdcast
