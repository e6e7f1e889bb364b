#pragma once

#include <map>

#include "grid/frames.hpp"
#include "grid/interfaces.hpp"
#include "grid/start.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// Turns an UpdateChain into the probabilities of one step between the nodes of a grid.
class ChainBuilder {
 public:
  /// `target` may be empty. Everything must outlive the builder. `power` is the moment of the jumps that `report_spill`
  /// judges.
  ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort, size_t power = 0);

  size_t width() const { return width_; }

  /// With a target, nodes from which it cannot be reached lose their mass at once if `prunes`. Reach is judged by
  /// linear weights, because wider ones connect what the chain does not.
  JumpChain build(double rate, bool prunes = false);

  /// Replaces each node's atoms by a few on a lattice with the same low moments, fine enough for rates up to this one.
  /// It makes building again at every update affordable, for jumps in proportion to the rate.
  void compress(double highest_rate);

  /// Whether `advance` would leave the cloud small enough to keep.
  bool can_advance(const Cloud& cloud) const;
  /// One update of a cloud, with no grid. Takes out the mass that arrives in each target, and adds it to `arrived`.
  void advance(Cloud& cloud, double rate, Span arrived);

  /// Tells the frames how much of the jumps' moment the edges fold back, from these masses under the last chain that
  /// was built, or from the clouds so far. A rare long jump passes an edge and leaves no mass near it.
  void report_spill(View masses, Frames& frames) const;

 private:
  /// Fills `landings_` (axis, atom), within the walls, and their `fates_`; returns the atoms' weights.
  /// The state is a node, or else a point that holds this share of a cloud.
  /// The jumps are those of `source`, which is mostly the state itself.
  View land(View state, View source, std::optional<size_t> node, double rate, double share);
  /// Adds the last jumps' moment along each axis, and the parts of it beyond each edge, to a column of `sums`.
  void add_spill(View state, View weights, double factor, Matrix& sums, size_t column) const;
  bool has_short_jumps(View points, double rate);
  /// Applies the walls; false if one absorbs the point.
  bool confine(size_t axis, double& x) const;

  const Grid& grid_;
  const Condition& target_;
  Effort& effort_;
  size_t width_;
  size_t batch_;
  bool is_discrete_;
  size_t power_;
  Draws atoms_;
  std::map<size_t, Interfaces::Split> splits_;  ///< By node.
  std::vector<Cloud> tables_;  ///< For each node after `compress`; the points are (axis, atom), at a rate of one.
  std::array<std::array<double, 2>, max_grid_dimension> edges_{};
  Matrix spill_, cloud_spill_;  ///< (axis x {all, below, above}, node), and the same for all clouds together.
  Vector weights_;              ///< Of the landings, where they are not those of the atoms.
  Vector landings_;
  Vector fates_;
};

}  // namespace sgdcast
