#pragma once

#include "linear/krylov.hpp"

namespace sgdcast {

/// The vectors x, P x, P^2 x, ... of a matrix P = 1 + A that does not enlarge sums of sizes, one after another. They
/// are taken within Arnoldi's space, which grows only when they would leave it. Once the fast modes have died, each
/// product serves many powers.
class KrylovPowers {
 public:
  static constexpr double least_error = 1e-14;  ///< Rounding leaves about that.

  /// The error is over the size of x, for each new space.
  KrylovPowers(LinearMap a, View x, double error);

  /// Sets x to the next. Returns the arithmetic beside the products.
  double next(Span x);

 private:
  void restart(View x);
  double extend();
  void step();

  LinearMap a_;
  double error_;
  std::vector<Vector> basis_;    ///< The last is the one that leaks.
  std::vector<Vector> columns_;  ///< Of A in it.
  Vector coordinates_;
  double first_ = 0;    ///< The first coordinate of x.
  double allowed_ = 0;  ///< Of the leak.
  double leak_ = 0;     ///< The sum of the sizes of the coordinates that were dropped.
  size_t power_ = 0;    ///< Since the restart.
};

}  // namespace sgdcast
