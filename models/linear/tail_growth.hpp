#pragma once

#include "linear/tail_moves.hpp"

namespace sgdcast {

struct Growth {
  double mean = 0;
  double error = 0;
  double median = 0;  ///< Of stretches of the run. One rare move cannot sway it.
};

/// The factor by which E |A_n ... A_1|^power grows in one late update, less one, from a population of directions.
Growth moment_growth(const TailMoment& moment, size_t walkers, size_t steps, const Observer& observer);

}  // namespace sgdcast
