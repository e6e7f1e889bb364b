#pragma once

#include <map>

#include "linear/chebyshev.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// Carries masses under one chain in continuous time, in steps whose lengths are powers of two times the first, so that
/// they share their factorisations.
class PassageSteps {
 public:
  /// A Chebyshev series is preferred while it takes less effort than `budget` for a step. Its error is `tolerance`,
  /// relative to the mass.
  struct Series {
    double budget = 0;
    double tolerance = 0;
  };

  /// The chain, the grid and the effort must outlive it.
  PassageSteps(const JumpChain& chain, const Grid& grid, double tolerance, Series series, Effort& effort);

  Vector stepped(Vector masses, double h, TimeIntegrator integrator);
  /// Whether a step of this length will be that series, which needs no check.
  bool is_exact(double h, TimeIntegrator integrator) const;

 private:
  void cvode_step(Vector& masses, double h);

  const JumpChain& chain_;
  const Grid& grid_;
  double tolerance_;
  Series allowed_;
  Effort& effort_;
  double radius_;
  double longest_series_;
  ChebyshevExponential series_;
  std::map<double, std::unique_ptr<Resolvent>> factors_;
};

}  // namespace sgdcast
