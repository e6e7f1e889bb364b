#pragma once

#include "linear/linear_model.hpp"

namespace sgdcast {

/// The least-mean-squares filter: target d = w*.x + noise, loss (d - w.x)^2 / 2. The state is the error v = w - w*.
/// The noise has mean zero and is independent of the input.
class Lms final : public LinearModel {
 public:
  /// Independent Gaussian inputs with these variances.
  Lms(Vector eigenvalues, Law noise);
  /// Gaussian inputs with this covariance.
  Lms(const Matrix& covariance, Law noise);
  /// One input of any law.
  Lms(const Law& input, Law noise);

  size_t dimension() const override { return eigenvalues_.size(); }
  double sample_cost() const override { return dimension() * (8.0 + factor_.columns) + 4; }
  std::unique_ptr<Gradients> gradients() const override;
  SampledUpdate sampled_update() const;
  std::shared_ptr<const GradientNoise> noise(Fidelity fidelity, double products) const override;

  double least_loss() const override { return square(noise_.deviation) / 2; }

  /// Of the first input; meant for one dimension.
  Law input_law() const { return input_.value_or(Law::normal(0, std::sqrt(eigenvalues_[0]))); }

 private:
  class Samples;

  std::optional<Law> input_;
  Law noise_;
  Matrix factor_;  ///< Of the covariance, if one was given.
};

Views views_of(const std::shared_ptr<const Lms>& model);

}  // namespace sgdcast
