#pragma once

#include "control/quasi_newton.hpp"
#include "control/survey.hpp"

namespace sgdcast {

/// The variables z in which a search moves, one for each knot and control. Their weights make the curvature about one.
class Coordinates {
 public:
  /// z = weight x log|u - pole|. Along an optimum the Hamiltonian H is constant, and the curvature by a rate's
  /// logarithm is about 2 |H| per unit time.
  Coordinates(const std::vector<Control>& controls, const Knots& knots, double hamiltonian, double steps);
  /// z = weight x u, for the merit over `size`. The curvature is that of H by the control, if it has any.
  Coordinates(const std::vector<Control>& controls, const Knots& knots, const Survey& survey, double size, double end);

  double of(size_t i, double u) const;
  double control(size_t i, double z) const;
  /// Of the control by z.
  double slope(size_t i, double u) const { return (poles_.empty() ? 1 : u - poles_[i]) / weights_[i]; }
  const Vector& weights() const { return weights_; }

  /// See `OptimalSchedule::residual`.
  Vector residual(const Minimum& point) const;

  /// What a search in the variables `other` learnt of the curvature, in these. The knots may differ.
  Secants inherit(const Secants& secants, const Coordinates& other) const;

  Vector low, high;

 private:
  void add(double weight, double lowest, double highest);

  Vector times_, poles_, weights_, lowest_, highest_;
};

}  // namespace sgdcast
