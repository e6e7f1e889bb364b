#pragma once

#include "core/aligned.hpp"
#include "rule/row_source.hpp"
#include "sgdcast/gradients.hpp"

namespace sgdcast {

/// What an update will add to the weights of a tile. It begins as the batch's mean gradient, and is formed only if a
/// transform needs its numbers: until then it is a few coefficients, and one sample goes straight into its target.
class Direction {
 public:
  /// The arguments must outlive it.
  Direction(const LearningModel& model, Gradients& gradients, RowOrder order, Random& random);

  /// The gradient at these weights over a new batch, which the end of an epoch cuts short; of size inf, over all
  /// samples.
  void begin(View weights, double batch);
  /// The same as `begin` with a batch of one, `scale` and `add_to` the weights, for a fraction of the calls.
  void descend(Span weights, double factor);
  /// Has that gradient also written to `out`, by the time the direction is used. Call it before it is formed.
  void copy_gradient(Span out) { copy_ = out; }

  void scale(double factor);
  void scale(View lane_factors);
  /// Adds the batch's mean of  coefficient H along / max(1, cap trace H).  Call it once, before it is formed.
  void add_curvature(View coefficients, View along, double cap, bool full_hessian);

  /// out = keep out + direction. An empty `keep` is one.
  void add_to(View keep, Span out);
  /// Forms it, to be read or changed.
  Span values();
  /// From here on it is these values, which it does not copy or change.
  void replace(View values);

 private:
  struct Bend {
    View coefficients;
    View along;
    double cap = 0;
    bool full_hessian = false;
  };

  View factors(double share);
  Terms sample_terms(View keep, View gradient, double share);
  void form();

  const LearningModel& model_;
  Gradients& gradients_;
  Random& random_;
  RowSource rows_;
  View weights_;
  double batch_ = 1;
  double factor_ = 1;
  bool is_even_ = true;  ///< Whether `factor_` is all, or `lane_factors_` multiply it.
  Bend bend_;
  Span copy_;
  View formed_;
  AlignedVector values_;                                         // (weight, lane)
  AlignedVector lane_factors_, even_, uneven_, shares_, bends_;  // (lane)
};

/// Fills coefficients that are all alike, and seldom change.
inline View evenly(AlignedVector& coefficients, double value) {
  if (coefficients[0] != value) std::ranges::fill(coefficients, value);
  return coefficients;
}

inline void Direction::descend(Span weights, double factor) {
  gradients_.draw(random_, rows_.next(random_));
  gradients_.accumulate(weights, {{}, evenly(even_, factor)}, weights);
}

}  // namespace sgdcast
