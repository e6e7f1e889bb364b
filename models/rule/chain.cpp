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
  chain.push_back(rate_transform());
  if (rule.precondition) chain.push_back(precondition_transform());
  if (rule.has_momentum()) chain.push_back(momentum_transform(rule, shape));
  if (rule.average_after) chain.push_back(averaging_transform(*rule.average_after));
  return chain;
}

}  // namespace sgdcast
