#pragma once

#include "grid/effort.hpp"

namespace sgdcast {

struct Batch {
  size_t size;
  View longest_steps;    ///< Of the lattice, along each axis.
  double per_deviation;  ///< The fewest points to a deviation of the mean.
  double most_points;    ///< Along an axis, for one draw. It overrules the two above.
  /// So does this. Neighbouring states fill the gaps of a lattice that is coarser than the cells.
  double most_per_deviation;
};

/// Whether the means of so many draws are few enough to be listed.
bool is_enumerated(size_t draws, size_t batch);

/// Replaces the law of a draw, as (axis, draw) jumps and their weights, by that of the mean of a batch. Unless that is
/// enumerated it is a convolution power on a lattice, in order, which keeps the moments below the sixth.
void average_batch(Vector& jumps, Vector& weights, const Batch& batch, Effort& effort);

}  // namespace sgdcast
