#pragma once

#include "linear/curves.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// The exact moment recursion with any of its rate, its scalar momentum and its batch size, in that order, as the
/// controls. A batch size need not be whole, and adds a last component that counts the samples. What is not controlled
/// follows the rule. The objective is the excess loss.
class ControlledRecursion final : public ControlledSystem {
 public:
  ControlledRecursion(LinearProblem problem, bool controls_rate, bool controls_momentum, bool controls_batch = false);

  const MomentRecursion& recursion() const { return recursion_; }

  Vector initial_state() override;
  void rhs(double time, View state, View controls, Span rate) override {
    recursion_.change(update(time, controls), state, rate);
    if (controls_batch_) rate.back() = controls.back();
  }
  void pull_back(double time, View state, View controls, View costate, Span by_state, Span by_controls) override;
  double objective(View state, Span gradient) override;
  bool is_discrete() const override { return true; }
  double cost() const override { return recursion_.cost(); }

 private:
  Update update(double time, View controls) const;

  LinearProblem problem_;
  bool controls_rate_;
  bool controls_momentum_;
  bool controls_batch_;
  std::optional<Update> constant_;
  MomentRecursion recursion_;
  Vector weights_;
};

}  // namespace sgdcast
