#pragma once

#include "linear/krylov.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

using Complex = std::complex<double>;
using ComplexVector = std::vector<Complex>;

struct ComplexEigenpair {
  Complex value;
  ComplexVector vector;  ///< Of length one.
};

std::vector<ComplexEigenpair> eigenpairs(const Matrix& a);

/// The real part of the sum of weight exp(rate t).
struct Exponentials {
  struct Reading {
    double value = 0;
    double slope = 0;
  };

  ComplexVector rates, weights;

  Reading at(double time) const;
};

/// left' exp(t a) right, for an `a` that should be stable. A rate that would grow is turned round.
Exponentials exponentials(const Matrix& a, View left, View right);

/// Leaves in x, at length one, its part that is new to an orthonormal basis. Returns x's coordinates, and last the
/// length of that part: zero if it is only rounding.
Vector orthonormalise(const std::vector<Vector>& basis, Span x);

/// Arnoldi's iteration from several random vectors with a fixed seed (Ruhe's form). Unlike that from one, it finds an
/// eigenvalue as often as it occurs, up to their number.
class BlockArnoldi {
 public:
  struct Ritz : ComplexEigenpair {
    double residual;  ///< |a x - value x|
  };

  BlockArnoldi(LinearMap a, size_t size, size_t block);

  size_t products() const { return columns_.size(); }
  /// Takes up to so many more products; fewer once the basis fills the space.
  void extend(size_t count);
  /// By falling size. The vectors are coordinates in the basis.
  std::vector<Ritz> ritz_pairs() const;
  ComplexVector expanded(const Ritz& ritz) const;

 private:
  /// Adds the part of x that is new to the basis; returns x's coordinates.
  Vector add(Vector x);
  Vector random_vector();

  Random random_{0, 0};
  LinearMap a_;
  size_t size_;
  std::vector<Vector> basis_, columns_;
};

}  // namespace sgdcast
