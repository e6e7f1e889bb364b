#pragma once

#include "grid/start.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// Turns an UpdateChain into the probabilities of one step between the nodes of a grid.
class ChainBuilder {
 public:
  /// `target` may be empty. Everything must outlive the builder.
  ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort);

  size_t width() const { return width_; }

  /// With a target, nodes from which it cannot be reached lose their mass at once if `prunes`. Reach is judged by
  /// linear weights, because wider ones connect what the chain does not.
  JumpChain build(double rate, bool prunes = false);

  /// Replaces each node's atoms by a few on a lattice with the same low moments, fine enough for rates up to this one.
  /// It makes building again at every update affordable, for jumps in proportion to the rate.
  void compress(double highest_rate);

  /// Whether `advance` would leave the cloud small enough to keep.
  bool can_advance(const Cloud& cloud) const;
  /// One update of a cloud, with no grid. Returns the mass that arrived in the target, which is taken out.
  double advance(Cloud& cloud, double rate);

 private:
  /// Fills `landings_` (axis, atom), within the walls, and their `fates_`; returns the atoms' weights.
  View land(View state, const Cloud* table, double rate);
  /// Applies the walls; false if one absorbs the point.
  bool confine(size_t axis, double& x) const;

  const Grid& grid_;
  const Condition& target_;
  Effort& effort_;
  size_t width_;
  Draws atoms_;
  std::vector<Cloud> tables_;  ///< For each node after `compress`; the points are (axis, atom), at a rate of one.
  std::array<std::array<double, 2>, max_grid_dimension> edges_{};
  Vector landings_;
  Vector fates_;
};

}  // namespace sgdcast
