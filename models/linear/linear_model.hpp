#pragma once

#include "linear/stability.hpp"
#include "views/views.hpp"

namespace sgdcast {

struct LimitingRow {
  size_t line;   ///< In the data file.
  double share;  ///< Its part of the noise that feeds the first growing moment, once those before it are out.
  double max_rate_without;  ///< With this row and those before it left out.
};

/// The first and second moments of the weight error at the start, in the eigenbasis.
struct ModeStart {
  Vector mean;
  Vector second;             ///< Laid out like the noise's entries.
  double idle_variance = 0;  ///< In directions that no input reaches.
  Vector optimum;            ///< Where weight decay pulls from. Empty without it.
  Matrix test;               ///< <x x'> over the test rows. Empty without them.
};

/// A model with a quadratic loss: R = basis diag(eigenvalues) basis'.
class LinearModel : public LearningModel {
 public:
  size_t lanes() const final { return Random::lanes; }
  const Vector& eigenvalues() const { return eigenvalues_; }
  /// (component, mode). Empty for the identity. Directions that no input reaches may be left out.
  const Matrix& basis() const { return basis_; }

  /// `products` is about how often it will be applied, which decides how much is worth precomputing.
  virtual std::shared_ptr<const GradientNoise> noise(Fidelity fidelity, double products) const = 0;
  /// Rough count of arithmetic for making that noise and applying it so often.
  virtual double noise_work(Fidelity /*fidelity*/, double /*products*/) const { return 0; }
  /// Held-out rows; null or empty if there are none.
  virtual const Dataset* test() const { return nullptr; }
  bool tests() const;
  virtual double least_loss() const = 0;
  /// The minimiser nearest the start.
  virtual Vector optimum(const Start& start) const { return Vector(start.at.size()); }

  virtual Curvature curvature() const { return {max_abs(eigenvalues_), sum(eigenvalues_)}; }
  /// The rows that hold the stable rate down, worst first, each found after leaving out those before it.
  virtual std::vector<LimitingRow> limiting_rows(SteadyRule /*rule*/, size_t /*count*/,
                                                 const Observer& /*observer*/) const {
    return {};
  }

  ModeStart mode_start(const Start& start, const GradientNoise& noise) const;
  /// Whether some of the start lies in directions that the basis leaves out.
  bool has_idle_part(const Start& start) const;
  Vector to_modes(View v) const { return basis_.empty() ? Vector(v.begin(), v.end()) : multiply_transposed(basis_, v); }
  Vector from_modes(View v) const { return basis_.empty() ? Vector(v.begin(), v.end()) : multiply(basis_, v); }

  /// The excess loss, |w - w*|^2, the weights unless there are too many, and on data the loss and the test loss.
  Observables observables(const Start& start) const;
  /// The same from moments. `test_spread` is what the weights' covariance adds to the test loss.
  Vector observed(double excess_loss, double mean_square, View mean, double test_spread) const;

 protected:
  Vector eigenvalues_;
  Matrix basis_;
};

}  // namespace sgdcast
