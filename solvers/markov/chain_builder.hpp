#pragma once

#include <mutex>

#include "grid/frames.hpp"
#include "markov/row_team.hpp"

namespace sgdcast {

/// Turns an UpdateChain into the probabilities of one step between the nodes of a grid.
class ChainBuilder {
 public:
  /// `target` may be empty. Everything but `needs` must outlive the builder.
  ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort,
               const ChainNeeds& needs = {});

  size_t width() const { return ground_.width; }

  /// With a target, nodes from which it cannot be reached lose their mass at once if `prunes`. Reach is judged by
  /// linear weights, because wider ones connect what the chain does not.
  JumpChain build(double rate, bool prunes = false);

  /// The same without `prunes`, to take steps with. For a density in a plane it has a `grow` that refers to the
  /// builder, since a packet may visit few of the nodes.
  JumpChain build_for_steps(double rate);

  /// See `PlaneTarget`.
  bool keeps_kink() const { return ground_.shares && ground_.shares->keeps_kink(); }

  /// Call it when the target has changed.
  void aim();

  /// Whether `carry` is on offer.
  bool carries() const { return ground_.needs.is_plane && ground_.chain.batch() == 1 && !target_; }
  /// One update with no matrix, for a part of the work of building one: the less mass a node has, the fewer
  /// draws it takes.
  void carry(double rate, Span masses);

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
  /// Those of some nodes, in order, for a chain that already has so many entries.
  Rows rows_of(std::span<const size_t> nodes, double rate, bool prunes, size_t entries = 0);
  void clear_spill();
  /// Readies the target's shares in a plane for this rate.
  void prepare_shares(double rate);

  const Condition& target_;
  std::mutex target_mutex_;
  Effort& effort_;
  RowGround ground_;
  RowTeam team_;
};

}  // namespace sgdcast
