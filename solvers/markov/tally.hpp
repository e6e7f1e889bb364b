#pragma once

#include "markov/jump_chain.hpp"
#include "markov/passage_fields.hpp"
#include "markov/passage_law.hpp"

namespace sgdcast {

/// What has arrived in each of several targets, and when.
class Tally {
 public:
  /// With no targets it does nothing.
  explicit Tally(size_t targets) : chances_(targets), moments_(targets), latest_(targets) {}

  /// These masses arrived at this time, on average.
  void add(double time, View arrived);
  /// Adds all that is still to come from these masses. Each target has its own solves, so that a small chance keeps
  /// its digits. Returns the chances from each node: (target, node).
  Matrix add_future(double time, View masses, const JumpChain& chain, const Resolvent& resolvent);
  /// Adds a rest, which splits like the latest arrivals.
  void add_rest(double time, double mass);

  void fill(PassageLaw& law) const;

 private:
  Vector chances_;
  Vector moments_;  ///< The chances times their mean time.
  Vector latest_;
};

}  // namespace sgdcast
