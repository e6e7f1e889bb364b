// The transforms that work on the formed gradient, component by component or on its length.
#include "rule/transform.hpp"

namespace sgdcast {
namespace {

class Clip final : public Transform {
 public:
  Clip(double length, size_t lanes) : length_(length), factors_(lanes) {}

  void apply(Step& step) override {
    const View values = step.direction.values();
    std::ranges::fill(factors_, 0);
    for (size_t i = 0; i < values.size(); i += factors_.size()) {
      for (size_t k = 0; k < factors_.size(); ++k) factors_[k] += square(values[i + k]);
    }
    for (double& factor : factors_) factor = std::min(1.0, length_ / (std::sqrt(factor) + 1e-6));
    step.direction.scale(factors_);
  }

 private:
  double length_;
  Vector factors_;
};

class Decay final : public Transform {
 public:
  explicit Decay(double decay) : decay_(decay) {}
  void apply(Step& step) override { add_scaled(step.direction.values(), decay_, step.weights); }

 private:
  double decay_;
};

class Sign final : public Transform {
  void apply(Step& step) override {
    for (double& value : step.direction.values()) value = value > 0 ? 1 : value < 0 ? -1 : value;
  }
};

SGDCAST_WIDE_KERNEL void adam_direction(const Scaling& scaling, double time, Span values, double* __restrict mean,
                                        double* __restrict squares) {
  const auto [first, second, epsilon] = scaling;
  const double mean_share = 1 / (1 - std::pow(first, time));
  const double square_share = 1 / (1 - std::pow(second, time));
  for (size_t i = 0; i < values.size(); ++i) {
    mean[i] = first * mean[i] + (1 - first) * values[i];
    squares[i] = second * squares[i] + (1 - second) * square(values[i]);
    values[i] = mean_share * mean[i] / (std::sqrt(square_share * squares[i]) + epsilon);
  }
}

SGDCAST_WIDE_KERNEL void rmsprop_direction(const Scaling& scaling, double /*time*/, Span values,
                                           double* __restrict mean, double* __restrict squares) {
  const auto [first, second, epsilon] = scaling;
  for (size_t i = 0; i < values.size(); ++i) {
    squares[i] = second * squares[i] + (1 - second) * square(values[i]);
    values[i] = mean[i] = first * mean[i] + values[i] / (std::sqrt(squares[i]) + epsilon);
  }
}

class Scaled final : public Transform {
 public:
  Scaled(const Rule& rule, TileShape shape)
      : kernel_(rule.optimiser == Optimiser::rmsprop ? rmsprop_direction : adam_direction),
        scaling_(rule.scaling),
        mean_(shape.dimension * shape.lanes),
        squares_(mean_) {}

  void apply(Step& step) override {
    kernel_(scaling_, step.time, step.direction.values(), mean_.data(), squares_.data());
  }

 private:
  decltype(&adam_direction) kernel_;
  Scaling scaling_;
  AlignedVector mean_, squares_;
};

}  // namespace

std::unique_ptr<Transform> clip_transform(double length, TileShape shape) {
  return std::make_unique<Clip>(length, shape.lanes);
}
std::unique_ptr<Transform> decay_transform(double decay) { return std::make_unique<Decay>(decay); }
std::unique_ptr<Transform> sign_transform() { return std::make_unique<Sign>(); }
std::unique_ptr<Transform> scaling_transform(const Rule& rule, TileShape shape) {
  return std::make_unique<Scaled>(rule, shape);
}

}  // namespace sgdcast
