#pragma once

#include "core/numbers.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// What a search minimises, as a function of the last state: the objective or its logarithm, and an augmented
/// Lagrangian for the budgets. The system and the options must outlive it.
class Merit {
 public:
  Merit() = default;
  Merit(ControlledSystem& system, const ScheduleOptions& options);

  /// `gradient` is overwritten.
  double operator()(View state, Span gradient) const;
  /// Without the budgets.
  double cost(View state) const;

  /// Fits the penalties to a path: its last state, and the largest size of each component on the way. `swing`
  /// gives how far the controls can move a merit, to first order.
  void rescale(View state, View peaks, const std::function<double(const Merit&)>& swing = {});
  /// From the next change of scale or price on.
  void stiffen() { stiffness_ = std::min(4 * stiffness_, 1e4); }
  /// Moves the prices, after a search that ended in this state.
  void reprice(View state);
  /// How far the budgets are from being met, or from having no price, relative to their sizes.
  double violation(View state) const;

  /// Minus the derivative of the least cost by each limit, after a search that ended in this state.
  Vector prices(View state) const;
  /// The cost, and the budgets at fixed prices.
  Merit at_prices(View prices) const;
  /// Half the sum of the budgets' squared relative excesses, if each component were higher by its `bias`. With
  /// `binds`, what a budget with a price leaves unspent counts too.
  Merit excess(View prices, View bias, bool binds) const;

 private:
  struct Term {
    Budget budget;
    double price = 0;
    double penalty = 0;
    double size = 1;  ///< Against which it is met.
    double unit = 1;  ///< Of its penalty.

    double miss(View state) const;
  };

  void set_penalties(View state);

  ControlledSystem* system_ = nullptr;  ///< Null if there is no cost.
  const ScheduleOptions* options_ = nullptr;
  std::vector<Term> terms_;
  double stiffness_ = 20;  ///< Of the penalties, in the units of the cost and of the budgets.
  double last_violation_ = inf;
  double scale_ = 0;  ///< Of the cost.
  double highest_scale_ = inf;
};

}  // namespace sgdcast
