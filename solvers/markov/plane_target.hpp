#pragma once

#include "linear/matrix.hpp"
#include "markov/jump_chain.hpp"
#include "markov/plane_kink.hpp"

namespace sgdcast {

/// A target as the share that it takes of what lands on each node.
///
/// Asking each draw whether it has arrived would integrate a step, with an error that falls slowly and erratically. The
/// shares integrate the smooth density of the landings over the target instead. Near its edge they pass 0 and 1.
class PlaneTarget {
 public:
  /// Of so many labels, which are told apart if there are several. The grid and the target must outlive it.
  PlaneTarget(const Grid& grid, const Condition& target, size_t labels, Effort& effort);

  /// Whether the node lies so deep in the target that no jump leaves mass on it.
  bool buries(size_t node) const;
  /// Not for a node near the edge whose jumps across it are shorter than a cell.
  bool serves(size_t node, RowSums& jumps) const;

  /// See `Kink`. It replaces that of another rate.
  void allow_for_kink(const NextUpdate& next, Effort& effort);

  /// Whether a part of it has a kink that no patch makes up for. The error is then of first order.
  bool keeps_kink() const { return keeps_kink_; }

  /// Takes what arrives out of the jumps of a node, notes it in the chain's next one, and returns it. The kink's
  /// patches are left out where they would add only `slight` entries.
  double take(size_t node, RowSums& jumps, double slight, JumpChain& chain, Effort& effort) const;

 private:
  /// The share that is outside, some nodes away along each axis.
  double outside(size_t node, std::array<int, 2> steps) const { return outside_[grid_.neighbour(node, steps)]; }

  const Grid& grid_;
  const Condition& target_;
  Matrix shares_;   ///< (label, node), in whole blocks.
  Vector outside_;  ///< What they leave.
  bool has_kink_ = false;
  bool keeps_kink_ = false;
  std::optional<Kink> kink_;  ///< Once it has been found.
};

}  // namespace sgdcast
