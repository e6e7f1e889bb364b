#pragma once

#include "network/architecture.hpp"
#include "sgdcast/gradients.hpp"

namespace sgdcast {

/// Passes one sample through a network. It holds every array it needs, so a step allocates nothing.
///
/// The Hessian-vector product is Pearlmutter's R-operator (Orr 8.8, 8.10), or its Gauss-Newton part (8.13). The
/// backward pass is linear in what it carries, so the gradient and the Gauss-Newton product share one.
class Propagator {
 public:
  explicit Propagator(Architecture architecture);

  /// Sets the outputs, and returns the sample's loss.
  double evaluate(const double* weights, View input, View target);
  View outputs() const { return layers_.back().value; }

  /// As `Gradients::accumulate`, for one lane.
  void accumulate(const double* weights, const Terms& terms, View input, View target, double* out);

  /// The trace of the sample's Gauss-Newton matrix. It takes a backward pass for each output.
  double curvature_trace(const double* weights, View input, View target);

 private:
  struct Layer {
    size_t units;
    size_t offset;
    Vector value;    ///< Followed by a 1 for the bias, but for the outputs.
    Vector slope;    ///< Of the activation; for the outputs, the sums that enter it.
    Vector bend;     ///< The activation's second derivative times the change of its argument.
    Vector change;   ///< Of the value along the direction, followed by a 0.
    Vector carried;  ///< What multiplies the layer's inputs in the terms.
    Vector error;    ///< The loss's derivative by the layer's sums; for the full Hessian only.
  };

  void forward(const double* weights, View input, const double* direction = nullptr, bool full_hessian = false);
  void activate_outputs();
  /// Multiplies by the derivative of the outputs by their sums, which is symmetric.
  void through_outputs(Span v) const;
  void output_error(View target, Span error) const;
  /// In place: from a change of the output sums to the change of `output_error`.
  void output_curvature(View target, bool full, Span change);

  Architecture architecture_;
  std::vector<Layer> layers_;
  Vector scratch_;
  Vector scratch2_;
};

}  // namespace sgdcast
