#pragma once

#include "linear/matrix.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// A target as the share that it takes of what lands on each node.
///
/// Asking each draw whether it has arrived would integrate a step, with an error that falls slowly and erratically. The
/// shares integrate the smooth density of the landings over the target instead. Near its edge they pass 0 and 1.
class PlaneTarget {
 public:
  /// Of so many labels, which are told apart if there are several.
  PlaneTarget(const Grid& grid, const Condition& target, size_t labels, Effort& effort);

  /// Not for a node next to an edge whose jumps have a peak within its own cell.
  bool serves(size_t node, const RowSums& jumps) const;

  /// Takes what arrives out of the next node's jumps, notes it in the chain, and returns it.
  double take(RowSums& jumps, JumpChain& chain) const;

 private:
  Matrix shares_;  ///< (label, node), in whole blocks.
  Vector kept_;
  size_t stride_;
};

}  // namespace sgdcast
