#pragma once

#include "ensemble/first_passage.hpp"
#include "ensemble/state_moments.hpp"

// Whether a simulation's time step is short enough. A few runs are made twice on the same noise, in whole steps and in
// halves. The bias is of first order, so it is twice their mean gap. Each function returns the largest bias that stands
// out from the pilot's own noise, in standard errors of the `planned` simulation.
namespace sgdcast {

struct StepPair {
  std::shared_ptr<const StochasticProcess> whole;
  std::shared_ptr<const StochasticProcess> halved;
  double step;
};

/// Of the means, at the times before any run diverges.
double bias_of_means(const StepPair& pair, const StateMoments& moments, View times, const EnsembleOptions& planned,
                     const Observer& observer);

/// Of the time of passage, cut off at each of its quartiles and at `max_steps`.
double bias_of_passages(const StepPair& pair, size_t dimension, const Condition& target, double max_steps,
                        const EnsembleOptions& planned, const Observer& observer);

}  // namespace sgdcast
