#pragma once

#include "ensemble/ensemble.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// Tells which runs of one tile have met a target in their last step. A run that jumps is judged where it lands.
///
/// A continuous path can enter a target and leave it again within a step. So a step that comes near is halved again and
/// again, by drawing the Brownian bridge between its ends, and the chords of the last pieces are searched by enclosing
/// the target. That holds for any shape, and no target is too thin for it.
class Arrivals {
 public:
  /// The target must outlive it, and for continuous paths have `enclose`.
  Arrivals(const Condition& target, size_t dimension, size_t lanes, double step);

  /// The target's value for each run that is `going` and has arrived at this time, and else zero.
  View test(Tile& tile, double time, std::span<const char> going);

 private:
  bool clear_around(const Condition& target, size_t lane, double time);

  const Condition& target_;
  size_t d_, lanes_;
  double step_;
  Vector arrived_;
  Vector margins_, low_,
      high_;  ///< (axis, lane): how far the last step may have strayed, and what it may have touched.
  Vector clear_low_, clear_high_;  ///< A box about each run that holds none of the target,
  Vector clear_until_;             ///< and for how long.
};

}  // namespace sgdcast
