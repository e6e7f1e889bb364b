#pragma once

#include <map>

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// Carries masses through the updates of a chain whose rate may change.
///
/// Building a chain costs far more than a step with it. While the rate creeps, a step therefore blends the chains of
/// three rates on a geometric ladder. The blend keeps the mean and the covariance of every jump, and the rungs draw
/// together as the grid is refined, so what it loses shows in the grid's error estimate.
class ChainStepper {
 public:
  using Build = std::function<JumpChain(double rate)>;

  /// The chain and the effort must outlive the stepper.
  ChainStepper(const UpdateChain& chain, Build build, const Grid& grid, Effort& effort);

  /// Takes this update, of at most `last`. Adds the mass that arrives in each target to `arrived`.
  void step(double update, double last, Span masses, Span arrived);
  /// Whether a chain is at hand for this update, or one that was built would serve so many.
  bool would_serve(double update, double last, int count) const;
  /// For when the target has moved.
  void forget() { built_.clear(); }

 private:
  double rung_rate(double rung) const { return std::exp(rung * spacing_); }
  bool creeps(double update, double last, int count) const;
  bool blends(double update, double last, double rung) const;

  const UpdateChain& chain_;
  Build build_;
  Effort& effort_;
  double spacing_;
  std::map<double, JumpChain> built_;  ///< By rate.
  Vector change_;
  Vector part_;
};

}  // namespace sgdcast
