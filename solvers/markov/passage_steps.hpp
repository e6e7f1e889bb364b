#pragma once

#include <map>

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// Carries masses under one chain in continuous time, in steps whose lengths are powers of two times the first, so that
/// they share their factorisations.
class PassageSteps {
 public:
  /// The chain, the grid and the effort must outlive it.
  PassageSteps(const JumpChain& chain, const Grid& grid, double tolerance, TimeIntegrator integrator, Effort& effort)
      : chain_(chain), grid_(grid), tolerance_(tolerance), integrator_(integrator), effort_(effort) {}

  Vector stepped(Vector masses, double h);

 private:
  void cvode_step(Vector& masses, double h);

  const JumpChain& chain_;
  const Grid& grid_;
  double tolerance_;
  TimeIntegrator integrator_;  ///< By default the steps are rational.
  Effort& effort_;
  std::map<double, std::unique_ptr<Resolvent>> factors_;
};

}  // namespace sgdcast
