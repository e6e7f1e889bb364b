#include "rule/transform.hpp"

namespace sgdcast {
namespace {

class Rate final : public Transform {
  void apply(Step& step) override { step.direction.scale(-step.update.rate); }
};

class Precondition final : public Transform {
  void apply(Step& step) override { step.gradients.precondition(step.weights, step.direction.values()); }
};

}  // namespace

std::unique_ptr<Transform> rate_transform() { return std::make_unique<Rate>(); }
std::unique_ptr<Transform> precondition_transform() { return std::make_unique<Precondition>(); }

Chain chain_of(const Rule& rule, TileShape shape) {
  Chain chain;
  if (rule.anneals_by_drift()) chain.push_back(drift_transform(rule, shape));
  const bool decays_apart = rule.optimiser == Optimiser::adamw;
  if (rule.clip_norm < inf) chain.push_back(clip_transform(rule.clip_norm, shape));
  if (rule.has_weight_decay() && !decays_apart) chain.push_back(decay_transform(rule.weight_decay->at(0)));
  if (rule.optimiser == Optimiser::sign) chain.push_back(sign_transform());
  if (rule.is_scaled()) chain.push_back(scaling_transform(rule, shape));
  if (rule.has_weight_decay() && decays_apart) chain.push_back(decay_transform(rule.weight_decay->at(0)));
  if (rule.precondition) chain.push_back(precondition_transform());
  chain.push_back(rate_transform());
  if (rule.has_momentum())
    chain.insert(chain.end() - (rule.momentum_form.is_buffer ? 1 : 0), momentum_transform(rule, shape));
  if (rule.average_after) chain.push_back(averaging_transform(*rule.average_after));
  return chain;
}

}  // namespace sgdcast
