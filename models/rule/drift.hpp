#pragma once

#include "rule/rule.hpp"

namespace sgdcast {

/// Adaptive search-then-converge (Orr 8.4) for one run. The drift of a component is sqrt(T) mean / deviation of its
/// gradient, both averaged with weight 1/T, where T = 50 + t/20.
///
/// The first search ends when every component's drift has changed sign since the warm-up. With `switch_back`, a drift
/// above the threshold resumes the search at the rate reached, until the components that caused it have changed sign.
class DriftSwitch {
 public:
  DriftSwitch(size_t components, const Anneal& anneal);

  /// Takes the gradient of update t; component i is gradient[i * stride].
  void observe(double t, const double* gradient, size_t stride);

  bool is_listening() const { return searching_ || anneal_.switch_back; }
  bool is_searching() const { return searching_; }
  double first_switch() const { return first_switch_; }
  double switches() const { return switches_; }

 private:
  Anneal anneal_;
  Vector mean_;
  Vector variance_;
  Vector awaited_;  ///< The sign that a component must lose; 0 once it has.
  bool armed_ = false;
  bool searching_ = true;
  double first_switch_ = inf;
  double switches_ = 0;
};

/// Pure noise gives a drift of variance 1/2. This is the level that some component exceeds with probability 1e-5 at one
/// instant, which makes a false alarm rare over a whole run.
double default_drift_threshold(size_t components);

}  // namespace sgdcast
