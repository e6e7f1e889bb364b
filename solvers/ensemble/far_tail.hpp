#pragma once

#include "ensemble/ensemble.hpp"

// What runs that seem to have settled can tell of the tail beyond them.
namespace sgdcast {

/// For each axis, the run that lies farthest from a centre along it.
class Outliers {
 public:
  explicit Outliers(View centre);

  /// A TileVisitor.
  void see(Tile& tile, size_t runs);
  const Vector& state(size_t axis) const { return states_[axis]; }

  /// The power of the distance at which the mass beyond that run falls, if the noise there is the same at all
  /// distances. It is read from how `process`, which starts at the run's state, drifts and spreads in this time. Such a
  /// tail fills too slowly for a sample to show it. Runs that come back in that time give a high power.
  double tail_exponent(size_t axis, const StochasticProcess& process, double time, const EnsembleOptions& options,
                       const Observer& observer) const;

 private:
  Vector centre_;
  std::vector<Vector> states_;
};

/// Whether a few runs among many carry a mean, as they mostly will if it does not exist.
bool rests_on_few(double mean, double standard_error, size_t runs);

}  // namespace sgdcast
