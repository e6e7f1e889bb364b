#pragma once

#include "core/schedule.hpp"
#include "grid/grid.hpp"

namespace sgdcast {

/// Watches a model's coefficients at a few points, at uneven times and by its enclosures. Time steps need that: they
/// can all meet a periodic force in the same phase, or pass over a pulse, and then agree with one another on a wrong
/// density.
class TimeProbe {
 public:
  /// For times up to `end`. The model must outlive it.
  TimeProbe(const DriftDiffusion& model, const Grid& grid, double end);

  /// Whether a polynomial of low degree follows the coefficients across this step, or the rest cannot matter.
  bool resolves(double from, double step);

  /// The model's breakpoints, and the times about which its coefficients begin to move much faster than before.
  Vector restarts();

  /// The piece, halved until each part is resolved, but into no more than a few thousand.
  std::vector<Piece> resolved_parts(Piece piece);

 private:
  Vector at(double time);

  const DriftDiffusion& model_;
  Vector states_;
  DriftDiffusion::Bound coefficients_;
  size_t dimension_;
  double end_;
  Vector sizes_;  ///< Of each component, summed over the points: the largest that was seen.
};

}  // namespace sgdcast
