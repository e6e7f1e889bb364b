#pragma once

#include <list>
#include <optional>

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// Carries masses through many updates of one chain. It takes them one at a time until the fast modes have died, and
/// then by rational steps that grow with the time, so the cost is that of the logarithm of their number.
class ChainPowers {
 public:
  /// Shown the masses after each step, and how many updates that was.
  using Watch = std::function<void(double updates, View masses)>;

  /// The grid and the effort must outlive it. `length` is how many updates are to come in all, and `tolerance` the
  /// error allowed over them, relative to the mass.
  ChainPowers(JumpChain chain, const Grid& grid, double length, double tolerance, Effort& effort);

  const JumpChain& chain() const { return chain_; }
  /// Returns its estimate of the L1 error.
  double advance(Vector& masses, double updates, const Watch& watch);

 private:
  /// Nothing if the steps would have to be so short that single updates serve better.
  std::optional<double> leap(Vector& masses, double span, double pace, const Watch& watch);
  void take(Span masses, double count);

  JumpChain chain_;
  const Grid& grid_;
  double length_;
  double tolerance_;
  Effort& effort_;
  double done_ = 0;
  double next_leap_;  ///< Is tried after so many updates.
  Vector change_;
  std::list<std::pair<double, std::unique_ptr<Resolvent>>> factors_;  ///< By shift, the latest first.
};

/// When a chain's rate stays as it is. A rate counts as zero once all the steps to come no longer matter.
class RateHistory {
 public:
  /// It looks as far as the update `last`. The chain must outlive it.
  RateHistory(const UpdateChain& chain, double last);

  double rate(double update) const;
  /// The last update up to which the rate is that of this one; inf if it is for ever.
  double holds_until(double update) const;
  /// The highest rate that was seen from this update on.
  double highest(double update) const;
  /// An update from which it no longer changes; inf if there is none.
  double settles() const { return settles_; }

 private:
  const UpdateChain& chain_;
  double negligible_ = 0;  ///< Of the rate times the update.
  Vector updates_;         ///< That were looked at: a few per cent apart, and about each breakpoint.
  Vector rates_;
  double settles_ = 0;
};

}  // namespace sgdcast
