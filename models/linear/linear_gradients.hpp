#pragma once

#include "core/aligned.hpp"
#include "linear/linear_model.hpp"

namespace sgdcast {

/// The gradient (w.x - y) x and the Hessian x x' of a linear unit, in 64 lanes. A model supplies the samples.
class LinearGradients : public Gradients {
 public:
  explicit LinearGradients(const LinearModel& model);

  void accumulate(View weights, const Terms& terms, Span out) final;
  void trace(View weights, Span out) final;
  void accumulate_mean(View weights, const Terms& terms, Span out) final;
  void precondition(View weights, Span values) final;

 protected:
  /// For `draw` to fill: (component, lane) inputs, followed by one row of targets.
  Span sample() { return sample_; }

 private:
  /// R v, or R^-1 v on the modes that inputs reach.
  void multiply_by_hessian(Matrix& v, bool inverse) const;

  const LinearModel& linear_;
  size_t components_;
  AlignedVector sample_;
  Vector optimum_;
};

}  // namespace sgdcast
