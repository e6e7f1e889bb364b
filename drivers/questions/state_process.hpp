#pragma once

#include "questions/method.hpp"

namespace sgdcast {

/// Real runs of a small model: its learning rule, or the paths of a typed diffusion.
struct StateProcess {
  std::unique_ptr<StochasticProcess> process;
  double step = 1;  ///< Of time.
  Vector
      times;  ///< The question's; for an equilibrium, halfway to a time by which it should have settled, and that time.
};

StateProcess state_process(const Setup& setup);

std::string state_simulation_obstacle(const Setup& setup);
bool state_simulation_is_cheap(const Setup& setup);

void simulate_passage(const Task& task);

}  // namespace sgdcast
