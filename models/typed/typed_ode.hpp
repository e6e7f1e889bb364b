#pragma once

#include "typed/tape.hpp"
#include "views/views.hpp"

namespace sgdcast {

/// Ordinary differential equations as the user typed them, with what a schedule should achieve. In the formulas the
/// states are the first inputs, and the controls the next.
struct TypedOde {
  struct Named {
    std::string name;
    Formula formula;  ///< Of a state, its derivative.
    bool is_indexed = false;
  };
  struct Input {
    std::string name;
    double low = -inf;
    double high = inf;
    SchedulePtr value;  ///< May be null if it is optimised.
  };
  struct Limit {
    Formula of;
    double limit = 0;
    bool is_exact = false;
  };

  size_t copies = 0;
  std::vector<Named> states, definitions;
  std::vector<Input> controls;
  Scope scope;

  std::vector<size_t> open;  ///< The controls that are optimised.
  Formula objective, running_cost;
  std::vector<Limit> budgets;

  /// Of the state, with an indexed name's copies together.
  size_t size() const;
  /// The states, the controls and the definitions, each as its own formula, but for indexed ones with too many copies.
  std::vector<Named> reported() const;
  /// The state whose names have these formulas, which may use i.
  Vector state_from(const std::vector<Formula>& formulas) const;
};

/// Its controls are the open ones. If there are any, the state goes on with the running cost and the budgets'
/// integrals.
class TypedSystem final : public ControlledSystem {
 public:
  /// The equations must outlive it.
  TypedSystem(const TypedOde& equations, Vector start, double end);

  Vector initial_state() override { return start_; }
  void rhs(double time, View state, View controls, Span rate) override;
  void pull_back(double time, View state, View controls, View costate, Span by_state, Span by_controls) override;
  double objective(View state, Span gradient) override;
  double cost() const override { return cost_; }

  ScheduleOptions options() const;
  /// Whether a condition, a sign or a floor depends on the state or on a control.
  bool may_jump() const;

  struct Path {
    std::vector<Vector> rows;  ///< What is `reported` at each time; inf, but for the controls, after a blow-up.
    Vector last;               ///< The whole state.
  };
  /// `knots` holds the open controls.
  Path follow(const Knots& knots, View times, const OdeOptions& options, const Observer& observer);

 private:
  const double* all_controls(double time, View open);

  const TypedOde& equations_;
  Vector start_;
  double end_;
  std::vector<typed::Place> inputs_;
  std::vector<Formula> rates_;
  std::vector<typed::Place> rate_places_;
  std::vector<size_t> scheduled_;  ///< The controls that follow their values and change with time.
  Vector controls_, breakpoints_;
  std::optional<typed::Tape> forward_, backward_, objective_;
  double cost_ = 0;
};

Views views_of(const std::shared_ptr<const TypedOde>& equations);

}  // namespace sgdcast
