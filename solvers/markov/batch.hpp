#pragma once

#include "grid/effort.hpp"
#include "grid/start.hpp"

namespace sgdcast {

struct Batch {
  size_t size;
  View longest_steps;    ///< Of the lattice, along each axis.
  double per_deviation;  ///< The fewest points to a deviation of the mean.
  double most_points;    ///< Along an axis, for one draw. It overrules the two above.
  /// So does this. Neighbouring states fill the gaps of a lattice that is coarser than the cells.
  double most_per_deviation;
  double slight = 0;      ///< A weight that may be left out.
  View shortest_steps;    ///< If given, they overrule all.
  bool is_whole = false;  ///< Each share of the mean is a whole number of the longest steps, which are then taken.
};

/// Whether the means of so many draws are few enough to be listed.
bool is_enumerated(size_t draws, size_t batch);

/// Weights at every combination of some even places on each axis.
struct BatchLaw {
  std::vector<Vector> places;
  Vector weights;
};

/// The law of the mean of a batch, from that of a draw as finite (axis, draw) jumps and their weights. It is a
/// convolution power on a lattice, which keeps the moments below the sixth.
BatchLaw batch_law(View jumps, View weights, const Batch& batch, Effort& effort);

/// Replaces the law of a draw by that one, in order, unless the means are few enough to be listed.
void average_batch(Vector& jumps, Vector& weights, const Batch& batch, Effort& effort);

}  // namespace sgdcast
