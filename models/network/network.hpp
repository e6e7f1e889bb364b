#pragma once

#include "network/propagator.hpp"
#include "views/views.hpp"

namespace sgdcast {

/// One row a sample. Class labels are held one-hot, or as 0 and 1 for a single output.
struct Samples {
  Matrix inputs;
  Matrix targets;
};

struct Score {
  double loss = 0;
  double accuracy = 0;
};

/// A network with its data. The state is all the weights, and the loss is the mean over the training rows.
class Network final : public LearningModel {
 public:
  /// `classifies` says that the targets are classes, so that accuracy means something. `test` may be empty.
  Network(Architecture architecture, Samples training, Samples test, bool classifies);

  size_t dimension() const override { return architecture_.weights(); }
  size_t rows() const override { return training_.inputs.rows; }
  double sample_cost() const override { return 5.0 * dimension() + 1000; }
  std::unique_ptr<Gradients> gradients() const override;
  double loss(View weights) const override { return score(training_, weights).loss; }
  bool has_loss() const override { return true; }

  const Architecture& architecture() const { return architecture_; }
  const Samples& training() const { return training_; }
  const Samples& test() const { return test_; }

  /// Normal, with deviation 1/sqrt(fan-in).
  Start default_start() const;
  Score score(const Samples& samples, View weights) const;
  /// The training loss, and those of accuracy, test loss and test accuracy that apply.
  Observables observables() const;

 private:
  Architecture architecture_;
  Samples training_;
  Samples test_;
  bool classifies_;
};

Views views_of(const std::shared_ptr<const Network>& network);

/// The update in the coordinates c of  weights = origin + sum_k c_k directions(k, :).
SampledUpdate slice_update(const Architecture& architecture, const Samples& samples, View origin,
                           const Matrix& directions);

}  // namespace sgdcast
