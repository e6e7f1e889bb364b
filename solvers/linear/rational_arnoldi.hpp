#pragma once

#include "linear/arnoldi.hpp"

namespace sgdcast {

/// The function probe' exp(t A) x, as a sum of a few exponentials (Ruhe's rational Krylov method). Each comes from one
/// solve with (shift - A), and does most for times about 1 / shift, so the number that is needed does not grow with
/// A's stiffness.
class RationalArnoldi {
 public:
  /// The probe must outlive it.
  RationalArnoldi(Vector x, View probe);

  size_t solves() const { return shifts_.size(); }
  /// What is to be solved for next.
  View right_side() const { return basis_.back(); }
  /// Returns the solution's coordinates in the basis, which now holds it.
  View extend(double shift, Vector solution);
  Exponentials function() const;

 private:
  View probe_;
  double length_;  ///< Of x.
  std::vector<Vector> basis_, columns_;
  Vector shifts_, readings_;
};

}  // namespace sgdcast
