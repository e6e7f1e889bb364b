#pragma once

#include "least_squares/dataset.hpp"
#include "linear/linear_model.hpp"
#include "linear/stability.hpp"

namespace sgdcast {

struct LimitingRow {
  size_t line;   ///< In the data file.
  double share;  ///< Its part of the noise that feeds the first growing moment, once those before it are out.
  double max_rate_without;  ///< With this row and those before it left out.
};

/// The loss mean((y - w.x)^2)/2 over the rows of a data set, drawn with replacement. The state is the weights.
class LeastSquares final : public LinearModel {
 public:
  /// `data` has one target. The intercept's weight comes last.
  LeastSquares(Dataset data, bool intercept);

  size_t dimension() const override { return data_.inputs.columns; }
  size_t rows() const override { return data_.inputs.rows; }
  std::unique_ptr<Sampler> sampler(const Rule& rule) const override;
  SampledUpdate sampled_update() const override;
  std::shared_ptr<const GradientNoise> noise(Fidelity fidelity, double products) const override;
  double loss_and_gradient(View weights, Span gradient) const override {
    Vector residual = multiply(data_.inputs, weights);
    add_scaled(residual, -1, data_.targets.values);
    std::ranges::copy(multiply_transposed(data_.inputs, residual), gradient.begin());
    scale(gradient, 1.0 / rows());
    return dot(residual, residual) / (2.0 * rows());
  }
  Curvature curvature(const Start& start) const override;
  Vector optimum(const Start& start) const override;

  const Dataset& data() const { return data_; }  ///< With the intercept as a feature.
  double least_loss() const override { return least_loss_; }

  /// The rows that hold the stable rate down, worst first, each found after leaving out those before it.
  std::vector<LimitingRow> limiting_rows(SteadyRule rule, size_t count, const Observer& observer) const;

 private:
  Dataset data_;
  Vector solution_;                        ///< Of least length.
  std::shared_ptr<const Matrix> samples_;  ///< In the eigenbasis, with the residual last.
  double least_loss_ = 0;
};

}  // namespace sgdcast
