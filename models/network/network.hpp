#pragma once

#include "core/model.hpp"
#include "network/propagator.hpp"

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
  size_t lanes() const override { return 1; }
  size_t rows() const override { return training_.inputs.rows; }
  double sample_cost() const override { return 5.0 * dimension() + 1000; }
  std::unique_ptr<Sampler> sampler(const Rule& rule) const override;
  /// The worst of a few starts, of the Gauss-Newton matrix.
  Curvature curvature(const Start& start) const override;
  SampledUpdate sampled_update() const override;

  const Architecture& architecture() const { return architecture_; }
  const Samples& training() const { return training_; }
  const Samples& test() const { return test_; }
  bool classifies() const { return classifies_; }

  /// Normal, with deviation 1/sqrt(fan-in).
  Start default_start() const;
  Score score(const Samples& samples, View weights) const;
  /// The mean training loss; its gradient goes to `gradient`.
  double loss_and_gradient(View weights, Span gradient) const override;

  /// Of the Gauss-Newton matrix at these weights. The eigenvalue comes from the on-line power iteration (Orr 7.6) on
  /// exact products, and from their Rayleigh quotient, whose mean over fresh samples has no upward bias.
  Curvature measure_curvature(View weights, Random& random, const Observer& observer = {}) const;

 private:
  Architecture architecture_;
  Samples training_;
  Samples test_;
  bool classifies_;
};

/// The update in the coordinates c of  weights = origin + sum_k c_k directions(k, :).
SampledUpdate slice_update(const Architecture& architecture, const Samples& samples, View origin,
                           const Matrix& directions);

}  // namespace sgdcast
