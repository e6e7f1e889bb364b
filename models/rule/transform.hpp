#pragma once

#include <functional>

#include "rule/direction.hpp"
#include "rule/rule.hpp"

namespace sgdcast {

/// One update of one tile, as it passes along the chain.
struct Step {
  double time;  ///< Its number, from 1.
  const Update& update;
  View weights;
  Gradients& gradients;
  Direction& direction;
  bool is_searching = false;  ///< No run carries momentum yet.
  View carried;               ///< The share of its momentum that each lane carries; empty if each carries all.
};

/// One stage of a learning rule. It owns its state for one tile. An update is: begin the direction as the batch's
/// gradient, apply each transform in turn, add the direction to the weights, and tell each transform.
class Transform {
 public:
  virtual ~Transform() = default;
  virtual void apply(Step& step) = 0;
  /// Called with the start, at time 0, and after each update.
  virtual void observe(double /*time*/, View /*weights*/) {}
  /// What is reported as the state.
  virtual View report(double /*time*/, View weights) { return weights; }
  /// Appends what each run did once: (record, lane).
  virtual void record(Vector& /*records*/) const {}
};

struct TileShape {
  size_t dimension;
  size_t lanes;
};

using Chain = std::vector<std::unique_ptr<Transform>>;
/// Makes the transforms for one tile. Threads call it at the same time.
using ChainMaker = std::function<Chain(TileShape shape)>;

/// The transforms that carry out a rule.
Chain chain_of(const Rule& rule, TileShape shape);

/// Cuts the direction to that length.
std::unique_ptr<Transform> clip_transform(double length, TileShape shape);
/// direction += decay weights
std::unique_ptr<Transform> decay_transform(double decay);
std::unique_ptr<Transform> sign_transform();
/// The direction of Adam or of RMSprop, as PyTorch forms it.
std::unique_ptr<Transform> scaling_transform(const Rule& rule, TileShape shape);
/// direction = -rate direction
std::unique_ptr<Transform> rate_transform();
/// direction = last = (momentum - curvature H) last + direction,  where H is the mean Hessian for optimal momentum and
/// the batch's for adaptive momentum. Nesterov's direction is the old one plus the momentum times the new `last`.
std::unique_ptr<Transform> momentum_transform(const Rule& rule, TileShape shape);
/// direction = H^-1 direction,  for the mean Hessian.
std::unique_ptr<Transform> precondition_transform();
/// Anneals each run from the time at which its own gradient stops drifting. Its records are the time of the first
/// switch (inf if none) and the number of switches.
std::unique_ptr<Transform> drift_transform(const Rule& rule, TileShape shape);
/// Reports the mean of the iterates from that update on.
std::unique_ptr<Transform> averaging_transform(double after);

}  // namespace sgdcast
