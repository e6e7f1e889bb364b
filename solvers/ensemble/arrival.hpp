#pragma once

#include "ensemble/ensemble.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// Tells which runs of one tile have met a target in their last step. A run that jumps is judged where it lands. A
/// continuous one is judged along its whole step, if the target can be enclosed, so no target is too thin for it.
class Arrivals {
 public:
  /// The target must outlive it.
  Arrivals(const Condition& target, size_t dimension, size_t lanes, double step);

  /// The target's value for each run that is `going` and has arrived at this time, and else zero.
  View test(Tile& tile, double time, std::span<const char> going);

 private:
  bool clear_around(const Condition& target, size_t lane, double time);
  double meets(const Condition& target, const Vector& from, const Vector& to, size_t& budget) const;

  const Condition& target_;
  size_t d_, lanes_;
  double step_;
  Vector arrived_, inside_;
  Vector low_, high_;              ///< (axis, lane): what the last step has touched.
  Vector clear_low_, clear_high_;  ///< A box about each run that holds none of the target,
  Vector clear_until_;             ///< and for how long.
};

}  // namespace sgdcast
