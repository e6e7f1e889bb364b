#pragma once

#include "descent/dataset.hpp"
#include "linear/linear_model.hpp"

namespace sgdcast {

/// The loss mean((y - w.x)^2)/2 over the rows of a data set, drawn with replacement. The state is the weights.
class LeastSquares final : public LinearModel {
 public:
  /// `data` has one target. The intercept's weight comes last.
  LeastSquares(Dataset data, bool intercept, Dataset test = {});

  size_t dimension() const override { return data_.inputs.columns; }
  size_t rows() const override { return data_.inputs.rows; }
  std::unique_ptr<Gradients> gradients() const override;
  double loss(View weights) const override;
  bool has_loss() const override { return true; }
  SampledUpdate sampled_update() const;
  std::shared_ptr<const GradientNoise> noise(Fidelity fidelity, double products) const override;
  double noise_work(Fidelity fidelity, double products) const override;
  Curvature curvature() const override;
  Vector optimum(const Start& start) const override;

  const Dataset& data() const { return data_; }  ///< With the intercept as a feature.
  const Dataset* test() const override { return &test_; }
  double least_loss() const override { return least_loss_; }
  std::vector<LimitingRow> limiting_rows(SteadyRule rule, size_t count, const Observer& observer) const override;

 private:
  Dataset data_, test_;
  Vector solution_;                        ///< Of least length.
  std::shared_ptr<const Matrix> samples_;  ///< In the eigenbasis, with the residual last.
  double least_loss_ = 0;
};

Views views_of(const std::shared_ptr<const LeastSquares>& model);

}  // namespace sgdcast
