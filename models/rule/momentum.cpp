#include "rule/transform.hpp"

namespace sgdcast {
namespace {

class CarriedStep final : public Transform {
 public:
  CarriedStep(const Rule& rule, TileShape shape)
      : kind_(rule.momentum_kind),
        nesterov_(rule.momentum_form.nesterov),
        caps_(rule.cap),
        full_hessian_(rule.full_hessian),
        last_(shape.dimension * shape.lanes),
        zeros_(shape.lanes),
        keep_{zeros_, zeros_},
        bend_(keep_) {}

  void apply(Step& step) override {
    if (step.is_searching) return;
    Direction& direction = step.direction;
    if (kind_ != Momentum::scalar) {
      const View bend = bend_.of(-step.update.curvature, step.carried);
      kind_ == Momentum::optimal
          ? step.gradients.accumulate_mean(step.weights, {{}, zeros_, bend, last_}, direction.values())
          : direction.add_curvature(bend, last_, caps_ ? step.update.base_rate : 0, full_hessian_);
    }
    const View keep = keep_.of(step.update.momentum, step.carried);
    const Span own = nesterov_ ? direction.values() : Span();
    direction.add_to(keep, last_);
    if (!nesterov_) return direction.replace(last_);
    for (size_t i = 0; i < own.size(); i += keep.size()) {
      for (size_t k = 0; k < keep.size(); ++k) own[i + k] += keep[k] * last_[i + k];
    }
  }

 private:
  struct Coefficient {
    AlignedVector even, uneven;

    View of(double value, View shares) {
      if (shares.empty()) return evenly(even, value);
      for (size_t k = 0; k < shares.size(); ++k) uneven[k] = value * shares[k];
      return uneven;
    }
  };

  Momentum kind_;
  bool nesterov_;
  bool caps_;
  bool full_hessian_;
  AlignedVector last_, zeros_;
  Coefficient keep_, bend_;
};

}  // namespace

std::unique_ptr<Transform> momentum_transform(const Rule& rule, TileShape shape) {
  return std::make_unique<CarriedStep>(rule, shape);
}

}  // namespace sgdcast
