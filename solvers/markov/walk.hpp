#pragma once

#include "grid/targets.hpp"
#include "markov/passage_law.hpp"
#include "markov/powers.hpp"

namespace sgdcast {

/// The updates of a chain on one grid. `arrived` has a place for each target, to which the mass that arrives is added.
class Walk {
 public:
  virtual ~Walk() = default;
  virtual const Grid& grid() const = 0;

  /// The last update up to which the rule is that of this one; inf if it is for ever.
  virtual double holds_until(double update) const = 0;
  /// An update from which it no longer changes; inf if there is none.
  virtual double settles() const = 0;
  /// Fewer updates under one rule are taken singly.
  virtual double short_stretch() const = 0;

  /// Whether this update can still be taken with no grid, from the start's point.
  virtual bool has_cloud(double update) const = 0;
  virtual void step_cloud(double update, Span arrived) = 0;
  /// Of the cloud, or of the start.
  virtual Vector masses() const = 0;
  /// Called before the updates from `first` to `last` of a density are taken on the grid.
  virtual void prepare(double /*first*/, double /*last*/) {}

  /// Takes this update, of at most `last`.
  virtual void step(double update, double last, Span masses, Span arrived) = 0;
  /// See `ChainBuilder::build`.
  virtual JumpChain build(double update, bool prunes) = 0;
  /// Moves the target to where it is at this update. It must be one that moves.
  virtual void aim(double update) = 0;
};

/// Shows the masses to `record` at each of the times, and in between to `watch`, with the count of updates since it
/// last did. Returns an estimate of the L1 error of the long steps.
double walk_through(Walk& walk, View times, double tolerance, Effort& effort, const std::function<void(View)>& record,
                    const ChainPowers::Watch& watch);

/// `target` is that of the walk, on the axes of its grid.
PassageLaw walk_to_target(Walk& walk, View times, const Condition& target, const Splitting& splitting, double tolerance,
                          Effort& effort);

/// Beyond it no update is looked at.
constexpr double last_update = 1e12;

}  // namespace sgdcast
