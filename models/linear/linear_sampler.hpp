#pragma once

#include "core/aligned.hpp"
#include "linear/linear_model.hpp"

namespace sgdcast {

/// The update w += rate (y - w.x) x of a linear unit, in 64 lanes. A model supplies the samples.
class LinearSampler : public Sampler {
 public:
  explicit LinearSampler(const LinearModel& model);

  void move(const Move& move, Random& random, const size_t* rows) final;
  void mean_move(const Move& move) final;
  void precondition(const double* weights, Span step) final;

 protected:
  /// Fills (component, lane) inputs, followed by one row of targets.
  virtual void draw(Random& random, const size_t* rows, Span sample) = 0;

 private:
  /// R v, or R^-1 v on the modes that inputs reach.
  void multiply_by_hessian(Matrix& v, bool inverse) const;

  const LinearModel& model_;
  AlignedVector sample_;
  Vector optimum_;
};

}  // namespace sgdcast
