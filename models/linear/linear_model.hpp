#pragma once

#include "core/model.hpp"
#include "core/start.hpp"
#include "ensemble/ensemble.hpp"
#include "linear/gradient_noise.hpp"

namespace sgdcast {

/// Results leave out the mean weights above this many components.
constexpr size_t max_stored_components = 1000;

/// How much of the inputs' distribution a prediction uses.
enum class Fidelity {
  exact,
  diagonal,  ///< Measured E x_i^2 x_j^2 and E r^2 x_i^2 in the eigenbasis, without the coupling between modes.
  gaussian,  ///< The spectrum and the mean squared residual.
};

/// The first and second moments of the weight error at the start, in the eigenbasis.
struct ModeStart {
  Vector mean;
  Vector second;             ///< Laid out like the noise's entries.
  double idle_variance = 0;  ///< In directions that no input reaches.
};

/// A model with a quadratic loss: R = basis diag(eigenvalues) basis'.
class LinearModel : public LearningModel {
 public:
  const Vector& eigenvalues() const { return eigenvalues_; }
  /// (component, mode). Empty for the identity. Directions that no input reaches may be left out.
  const Matrix& basis() const { return basis_; }

  /// `products` is about how often it will be applied, which decides how much is worth precomputing.
  virtual std::shared_ptr<const GradientNoise> noise(Fidelity fidelity, double products) const = 0;
  virtual double least_loss() const = 0;
  /// The minimiser nearest the start.
  virtual Vector optimum(const Start& start) const { return Vector(start.at.size()); }

  Curvature curvature(const Start& /*start*/) const override { return {max_abs(eigenvalues_), sum(eigenvalues_)}; }

  ModeStart mode_start(const Start& start, const GradientNoise& noise) const;
  Vector to_modes(View v) const { return basis_.empty() ? Vector(v.begin(), v.end()) : multiply_transposed(basis_, v); }
  Vector from_modes(View v) const { return basis_.empty() ? Vector(v.begin(), v.end()) : multiply(basis_, v); }

  /// For simulation: |w - w*|^2, the excess loss, then the weights unless there are too many.
  Measurement measurement(const Start& start) const;

 protected:
  Vector eigenvalues_;
  Matrix basis_;
};

}  // namespace sgdcast
