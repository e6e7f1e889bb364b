#pragma once

#include "markov/passage_grid.hpp"

namespace sgdcast {

/// Lays out the passage of a chain in a plane, where each node reaches most others and so few can be afforded.
class PlanePassage {
 public:
  /// The chain and the target must outlive it. `goal` is the target's nearest point.
  PlanePassage(const UpdateChain& chain, const Condition& target, Vector goal);

  /// With fewer cells, on which to judge the bounds.
  Grid rough(const Grid& grid) const;
  /// With about as many nodes, but graded to the jumps where the target is entered. `exits` is how much of the mass
  /// enters from each node; if it is empty, all of the edge counts alike.
  Grid graded(Grid grid, View exits) const;
  /// The draws to ask for, for each node.
  double draws(const Grid& grid) const;
  /// Whether the jumps have a peak; see `kink_shares`.
  bool has_kink() const;
  /// Whether their tails are about as light as a normal law's, so that few draws serve.
  bool is_mild() const;

 private:
  /// Of the jumps from one state, along one axis.
  struct Jumps {
    double length = 0;  ///< The root of the mean square.
    double deviation = 0;
    bool is_peaked = false;  ///< Many are far shorter than that, as in LMS.
    double kurtosis = inf;   ///< Its excess.
  };

  /// A stretch of an axis within which lines along it cross one part of the target's edge.
  struct Edge {
    double from, to;
    Vector state;  ///< In the middle.
  };

  Jumps jumps_from(View state, size_t axis) const;
  std::vector<Edge> edges_along(const Grid& grid, size_t i, View exits) const;
  double cells_in_jump(const Grid& grid) const;

  const UpdateChain& chain_;
  const Condition& target_;
  Vector goal_;
  Draws few_;
};

/// With as many cells, but without the sides that lie deep in a target, beyond the `core`.
Grid short_of_target(Grid grid, const Box& core, const Condition& target);

}  // namespace sgdcast
