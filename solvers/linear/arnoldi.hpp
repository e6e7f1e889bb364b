#pragma once

#include <random>

#include "linear/krylov.hpp"

namespace sgdcast {

using Complex = std::complex<double>;
using ComplexVector = std::vector<Complex>;

struct ComplexEigenpair {
  Complex value;
  ComplexVector vector;  ///< Of length one.
};

std::vector<ComplexEigenpair> eigenpairs(const Matrix& a);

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

  LinearMap a_;
  size_t size_;
  std::minstd_rand random_;
  std::vector<Vector> basis_, columns_;
};

}  // namespace sgdcast
