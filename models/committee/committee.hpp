#pragma once

#include "views/views.hpp"

namespace sgdcast {

/// `erf` is erf(x / sqrt 2).
enum class Activation { erf, linear, relu };

/// A two-layer student learning on-line from a two-layer teacher, on Gaussian inputs (Saad and Rattray). Its state is
/// the overlaps R (student, teacher), the upper triangle of Q row by row, and the student's output weights.
struct Committee {
  size_t students = 0;
  Matrix teacher_overlaps;  ///< T
  Vector teacher_weights;
  Activation activation = Activation::erf;
  double noise_variance = 0;

  size_t teachers() const { return teacher_overlaps.rows; }
  size_t fields() const { return students + teachers(); }
  size_t dimension() const { return weight_index(students); }

  size_t r_index(size_t i, size_t n) const { return i * teachers() + n; }
  size_t q_index(size_t i, size_t k) const {
    const size_t low = std::min(i, k);
    return students * teachers() + low * (2 * students - low - 1) / 2 + std::max(i, k);
  }
  size_t weight_index(size_t i) const { return students * teachers() + students * (students + 1) / 2 + i; }

  Vector pack(const Matrix& r, const Matrix& q, View weights) const;
  /// The covariance [[Q, R], [R', T]] of the fields, and the signs s with teacher - student = sum of s_a g(field a).
  void unpack(View state, Matrix& covariance, Span signs) const;

  /// Without the floor of half the noise variance. It is negative at some overlaps that no vectors have. `gradient` may
  /// be empty.
  double signed_error(View state, Span gradient) const;
  double generalization_error(View state, Span gradient = {}) const {
    return std::max(signed_error(state, gradient), 0.0);
  }
  /// Errors below this have lost most of their digits to cancellation.
  double precision_floor() const;
  /// About the best rate on the plateau, from the trace of the Hessian at the teacher's scale.
  double typical_rate(View state) const;
  /// Whether two students or two teachers can be exchanged without changing the state. The dynamics keep that so.
  bool is_symmetric_start(View state, bool shared_rate) const;

  /// The paper's start: Q_ii uniform on [0, 0.5], and every other overlap on [0, 1e-6].
  Vector random_start(std::uint64_t seed) const;
};

inline bool has_velocities(const Rule& rule) { return rule.friction > 0 || rule.has_momentum(); }

/// Real on-line SGD at a finite input dimension, from vectors with exactly the given overlaps. With Gaussian inputs an
/// update changes the overlaps only through the fields and the input's squared length, so the vectors themselves are
/// not needed, and a step costs the same in any dimension. Time is examples per input dimension.
std::unique_ptr<StochasticProcess> committee_process(const Committee& model, const Rule& rule, const Vector& start,
                                                     double input_dimension);

Views views_of(const std::shared_ptr<const Committee>& model);

}  // namespace sgdcast
