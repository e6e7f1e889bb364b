#pragma once

#include "questions/method.hpp"

namespace sgdcast {

/// Real runs of a small model: its learning rule, or the paths of a typed diffusion.
struct StateProcess {
  std::shared_ptr<const StochasticProcess> process;
  double step = 1;  ///< Of time.
  /// The question's; for an equilibrium, halfway to a time by which it should have settled, and that time.
  Vector times;
};

/// With `to_target` the runs go on until they arrive.
StateProcess state_process(const Setup& setup, bool to_target = false);

/// Of runs that end at the last time, and of runs that end themselves.
Cost timed_runs_cost(const Setup& setup);
Cost open_runs_cost(const Setup& setup);

void simulate_passage(const Task& task);

}  // namespace sgdcast
