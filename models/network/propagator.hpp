#pragma once

#include "core/model.hpp"
#include "network/architecture.hpp"

namespace sgdcast {

/// Passes one sample through a network. It holds every array it needs, so a step allocates nothing.
///
/// The Hessian-vector product is Pearlmutter's R-operator (Orr 8.8, 8.10), or its Gauss-Newton part (8.13). The
/// backward pass is linear in what it carries, so the gradient and the Gauss-Newton product share one.
class Propagator {
 public:
  Propagator(Architecture architecture, bool full_hessian);

  /// Sets the outputs, and returns the sample's loss.
  double evaluate(const double* weights, View input, View target);
  View outputs() const { return layers_.back().value; }

  /// One lane of a Move.
  void move(const Move& move, View input, View target);

  /// The trace of the sample's Gauss-Newton matrix. It takes a backward pass for each output.
  double curvature_trace(const double* weights, View input, View target);

 private:
  struct Layer {
    size_t units;
    size_t offset;
    Vector value;    ///< Followed by a 1 for the bias, but for the outputs.
    Vector slope;    ///< Of the activation; for the outputs, the sums that enter it.
    Vector bend;     ///< The activation's second derivative times the change of its argument.
    Vector change;   ///< Of the value along the previous step, followed by a 0.
    Vector carried;  ///< What multiplies the layer's inputs in the move.
    Vector error;    ///< The loss's derivative by the layer's sums; for the full Hessian only.
  };

  void forward(const double* weights, const double* direction, View input);
  void activate_outputs();
  /// Multiplies by the derivative of the outputs by their sums, which is symmetric.
  void through_outputs(Span v) const;
  void output_error(View target, Span error) const;
  /// In place: from a change of the output sums to the change of `output_error`.
  void output_curvature(View target, bool full, Span change);
  double trace_after_forward(const double* weights, View target);

  Architecture architecture_;
  bool full_hessian_;
  std::vector<Layer> layers_;
  Vector scratch_;
  Vector scratch2_;
};

}  // namespace sgdcast
