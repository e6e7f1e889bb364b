#pragma once

#include "descent/dataset.hpp"
#include "views/views.hpp"

namespace sgdcast {

/// Logistic regression on the mean cross-entropy. With one target, 0 or 1, a sigmoid gives the chance of 1. With one
/// for each class, a softmax has a vector of weights for each, stored class by class.
class Logistic final : public LearningModel {
 public:
  /// The intercept's weight comes last in each vector. `test` may be empty.
  Logistic(Dataset training, Dataset test, bool intercept);

  size_t dimension() const override { return training_.inputs.columns * training_.targets.columns; }
  size_t rows() const override { return training_.inputs.rows; }
  size_t lanes() const override { return Random::lanes; }
  double sample_cost() const override { return 4.0 * (dimension() + training_.inputs.columns) + 40; }
  std::unique_ptr<Gradients> gradients() const override;
  double loss(View weights) const override;
  bool has_loss() const override { return true; }

  const Dataset& data() const { return training_; }  ///< With the intercept as a feature.
  const Dataset& test() const { return test_; }
  /// The most that it can be, at any weights.
  Curvature curvature() const;

 private:
  Dataset training_, test_;
};

/// The mean loss and the accuracy of each lane of (weight, lane) weights, as (2, lane). A tie goes to the earlier
/// class.
void score_classes(const Dataset& rows, View weights, Span scores);

Views views_of(const std::shared_ptr<const Logistic>& model);

}  // namespace sgdcast
