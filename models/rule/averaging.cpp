#include "rule/transform.hpp"

namespace sgdcast {
namespace {

class Averaging final : public Transform {
 public:
  explicit Averaging(double after) : after_(after) {}

  void apply(Step& /*step*/) override {}

  void observe(double time, View weights) override {
    if (time == after_) total_.assign(weights.begin(), weights.end());
    if (time > after_) add_scaled(total_, 1, weights);
  }

  View report(double time, View weights) override {
    if (time < after_) return weights;
    mean_ = total_;
    scale(mean_, 1 / (time - after_ + 1));
    return mean_;
  }

 private:
  double after_;
  AlignedVector total_, mean_;
};

}  // namespace

std::unique_ptr<Transform> averaging_transform(double after) { return std::make_unique<Averaging>(after); }

}  // namespace sgdcast
