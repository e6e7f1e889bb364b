#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// Watches a model's coefficients at a few points and at many uneven times. Equal steps need that: they can all meet a
/// periodic force in the same phase, or pass over a pulse, and then agree with one another on a wrong density.
class TimeProbe {
 public:
  /// For times up to `end`. The model must outlive it.
  TimeProbe(const DriftDiffusion& model, const Grid& grid, double end);

  /// Whether the coefficients at three even times say how they move across this step, or the rest cannot matter.
  bool resolves(double from, double step);

 private:
  Vector at(double time);

  DriftDiffusion::Bound coefficients_;
  size_t dimension_;
  double end_;
  Vector sizes_;  ///< Of each component, summed over the points: the largest that was seen.
};

}  // namespace sgdcast
