#pragma once

#include "markov/barrier.hpp"
#include "markov/passage_grid.hpp"
#include "markov/preview.hpp"
#include "markov/row_builder.hpp"

namespace sgdcast {

/// Lays out the passage of a chain in a plane, where each node reaches most others and so few can be afforded.
class PlanePassage {
 public:
  /// The chain and the target must outlive it. `goal` is the target's nearest point. Unless `is_final`, grids serve
  /// only to judge the bounds until one is `graded`.
  PlanePassage(const UpdateChain& chain, const Condition& target, View start, Vector goal, bool is_final);

  /// With fewer cells, on which to judge the bounds.
  Grid rough(const Grid& grid) const;
  /// With about as many nodes, but graded to the jumps where the target is entered. If the preview has no exits, all of
  /// the edge counts alike. A `negligible` chance may be left out of all updates together, if the preview shows every
  /// way that matters; otherwise give 0.
  Grid graded(Grid grid, const Preview& seen, double negligible);
  /// Completes needs that have their `start`.
  void add_needs(const Grid& grid, ChainNeeds& needs) const;
  /// A limit on the order of convergence.
  double order() const { return is_mild() || has_kink() || chain_.batch() > 1 ? inf : 2.5; }

 private:
  /// Of the jumps from one state, along one axis.
  struct Jumps {
    double length = 0;  ///< The root of the mean square.
    double deviation = 0;
    double kurtosis = 0;  ///< Its excess.
  };

  /// A stretch of an axis within which lines along it cross one part of the target's edge.
  struct Edge {
    double from, to;
    Vector state;  ///< In the middle.
  };

  Jumps jumps_from(View state, size_t axis) const;
  std::vector<Edge> edges_along(const Grid& grid, size_t i, View exits) const;
  double cells_in_jump(const Grid& grid) const;
  /// Whether the jumps have about the shape of a normal law.
  bool is_mild() const;
  /// Otherwise they have a peak, unless they are a batch's. A `Kink` needs draws that can be turned.
  bool has_kink() const { return !is_mild() && chain_.batch() == 1 && few_.turn; }
  double plain_draws(const Grid& grid) const;
  std::vector<int> levels(const Grid& grid, View start) const;

  const UpdateChain& chain_;
  const Condition& target_;
  Vector goal_;
  Draws few_;
  std::array<Jumps, 2> at_goal_;
  Barrier barrier_;
  bool is_final_;
  double rarest_ = 0;
  std::optional<Occupancy> visited_;
  std::optional<Occupancy> stakes_;
};

/// With as many cells, but without the sides that lie deep in a target, beyond the `core`.
Grid short_of_target(Grid grid, const Box& core, const Condition& target);

}  // namespace sgdcast
