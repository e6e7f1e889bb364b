#pragma once

#include "ensemble/first_passage.hpp"
#include "ensemble/state_moments.hpp"

// Whether a simulation's time step is short enough. Half its runs are made twice on the same noise, in its own steps
// and in four times as long ones. Their mean gap is three times a bias of first order, and equals one that falls as the
// root of the step, as where a coefficient jumps; half of it is taken. Each function returns the largest bias that
// stands out from the pilot's own noise, in standard errors of the `planned` simulation.
namespace sgdcast {

struct StepPair {
  static constexpr size_t ratio = 4;

  std::shared_ptr<const StochasticProcess> coarse;
  std::shared_ptr<const StochasticProcess> parted;  ///< It cuts each coarse step, also a short one, into fine ones.
  std::shared_ptr<const StochasticProcess> fine;
  double step;  ///< The fine one.
};

/// Of the means, at the times before any run diverges.
double bias_of_means(const StepPair& pair, const StateMoments& moments, View times, const EnsembleOptions& planned,
                     const Observer& observer);

/// Of the time of passage, cut off at each of its quartiles and at `max_steps`.
double bias_of_passages(const StepPair& pair, size_t dimension, const Condition& target, double max_steps,
                        const EnsembleOptions& planned, const Observer& observer);

}  // namespace sgdcast
