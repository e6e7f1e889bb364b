#pragma once

#include "ensemble/ensemble.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

struct PassageTimes {
  Vector times;   ///< Of each run; inf for one that did not arrive.
  Vector labels;  ///< The value of the target where each run met it.
  size_t diverged = 0;
  size_t unfinished = 0;  ///< Still going after `max_steps`.
};

/// Tests for arrival after every step of length `step`, until each run has arrived, diverged, or been lost
/// where the target is negative.
PassageTimes first_passages(const StochasticProcess& process, size_t dimension, const Condition& target, double step,
                            double max_steps, const EnsembleOptions& options, const Observer& observer);

}  // namespace sgdcast
