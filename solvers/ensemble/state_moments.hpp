#pragma once

#include "ensemble/ensemble.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// The mass, mean, covariance, regions and powers of a small state, as one measurement. All are zero for a run that a
/// wall has absorbed. Second moments are taken about a centre for each time, so that they keep their digits.
struct StateMoments {
  Vector start;
  Matrix centres;  ///< (time, axis)
  std::vector<Condition> regions;
  size_t powers = 0;

  // Where each quantity stands.
  static constexpr size_t mass = 0;
  static constexpr size_t mean = 1;
  size_t covariance() const { return mean + centres.columns; }
  size_t region() const { return covariance() + centres.columns * centres.columns; }
  size_t power() const { return region() + regions.size(); }
  size_t count() const { return power() + powers; }

  void measure(const Snapshot& snapshot, Span values) const;
  /// The scale of a quantity that has no noise: how far the centres travel from the start.
  double size(size_t quantity) const;
  /// From moments about the centres to the mean and covariance of the runs that are left.
  void recentre(EnsembleMeans& means) const;
};

}  // namespace sgdcast
