#include "linear/controlled.hpp"

namespace sgdcast {
namespace {

// The recursion carries the last step only under a rule that has momentum.
Rule with_step(Rule rule, bool needs_step) {
  if (needs_step) rule.momentum = constant_schedule(0.5);
  return rule;
}

}  // namespace

ControlledRecursion::ControlledRecursion(LinearProblem problem, bool controls_rate, bool controls_momentum,
                                         bool controls_batch)
    : problem_(std::move(problem)),
      controls_rate_(controls_rate),
      controls_momentum_(controls_momentum),
      controls_batch_(controls_batch),
      recursion_(problem_.noise, with_step(problem_.rule, controls_momentum)),
      weights_(recursion_.loss_weights()) {
  if (controls_batch) weights_.push_back(0);
  if (controls_rate) problem_.rule.rate = constant_schedule(0);
  if (problem_.rule.is_constant()) constant_ = problem_.rule.at(1);
}

Vector ControlledRecursion::initial_state() {
  Vector state = recursion_.initial(problem_.start);
  state.resize(weights_.size());
  return state;
}

Update ControlledRecursion::update(double time, View controls) const {
  Update update = constant_ ? *constant_ : problem_.rule.at(time);
  if (controls_rate_) update.rate = controls.front();
  if (controls_momentum_) update.momentum = controls[controls_rate_ ? 1 : 0];
  if (controls_batch_) update.batch = controls.back();
  return update;
}

void ControlledRecursion::pull_back(double time, View state, View controls, View costate, Span by_state,
                                    Span by_controls) {
  const auto [by_rate, by_momentum, by_batch] = recursion_.pull_back(update(time, controls), state, costate, by_state);
  if (controls_rate_) by_controls.front() = by_rate;
  if (controls_momentum_) by_controls[controls_rate_ ? 1 : 0] = by_momentum;
  if (!controls_batch_) return;
  by_controls.back() = by_batch + costate.back();
  by_state.back() = 0;
}

double ControlledRecursion::objective(View state, Span gradient) {
  std::ranges::copy(weights_, gradient.begin());
  return dot(weights_, state);
}

}  // namespace sgdcast
