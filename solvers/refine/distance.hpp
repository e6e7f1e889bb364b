#pragma once

#include "grid/frames.hpp"
#include "grid/wells.hpp"

namespace sgdcast {

/// What must settle in a density.
struct DensityMeasure {
  size_t first_frame = 0;
  size_t moments = 2;  ///< The highest that the bounds must not disturb.
  bool has_shape = true;
  /// Distribution functions are compared in place of densities: always, or if the densities differ mostly from one cell
  /// to the next.
  enum class Spikes { none, possible, certain } spikes = Spikes::none;
  bool collapses = false;  ///< The law may shrink to a point, and is then measured against the way that it has come.
  Vector start;
  std::vector<Well> wells;

  /// The largest, over the frames, of: the L1 distance relative to the mass that is left; half the change of the
  /// mean and the covariance, in deviations; and the mass that a well could hold whose logarithm has not settled.
  /// Between different bounds, what lies beyond the narrower counts too, and so do all the moments in full.
  double distance(const Frames& coarse, const Frames& fine) const;
};

}  // namespace sgdcast
