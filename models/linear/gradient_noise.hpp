#pragma once

#include <memory>

#include "linear/matrix.hpp"

namespace sgdcast {

/// How one sample's gradient scatters about its mean, in the eigenbasis of R = E xx'. With r the residual at the
/// optimum, the covariance of (xx' - R) u - s r x over samples and over a random u is
///
///     noise(U, m, c) = E[xx' (x'Ux - 2 r x.m + r^2 c)] - RUR,     U = E uu', m = s E u, c = s^2.
///
/// Second moments are arrays of `entries()`: the whole matrix if the modes are coupled, else its diagonal.
class GradientNoise {
 public:
  GradientNoise(Vector eigenvalues, bool coupled) : eigenvalues_(std::move(eigenvalues)), coupled_(coupled) {}
  virtual ~GradientNoise() = default;

  const Vector& eigenvalues() const { return eigenvalues_; }
  size_t modes() const { return eigenvalues_.size(); }
  bool is_coupled() const { return coupled_; }
  size_t entries() const { return coupled_ ? modes() * modes() : modes(); }
  size_t diagonal_entry(size_t mode) const { return coupled_ ? mode * (modes() + 1) : mode; }

  /// Calls visit(entry, the transposed entry, row mode, column mode) for every entry.
  template <class Visit>
  SGDCAST_INLINE void for_each_entry(Visit visit) const {
    const size_t n = modes();
    if (!coupled_) {
#pragma GCC ivdep
      for (size_t i = 0; i < n; ++i) visit(i, i, i, i);
      return;
    }
    for (size_t i = 0; i < n; ++i) {
#pragma GCC ivdep
      for (size_t j = 0; j < n; ++j) visit(i * n + j, j * n + i, i, j);
    }
  }

  /// out = noise(second, cross, constant). `second` is symmetric, and an empty `cross` is zero.
  virtual void apply(View second, View cross, double constant, Span out) const = 0;
  /// The gradient of weight . noise(U, m, c) for a symmetric weight; the part for c is returned.
  virtual double apply_transposed(View weight, Span second, Span cross) const = 0;
  /// Takes the moments through one update of plain SGD in place, if this noise can do so in one pass over memory.
  virtual bool update_in_place(double /*rate*/, double /*batch*/, Span /*second*/, Span /*mean*/) const {
    return false;
  }
  /// If the modes differ by their eigenvalues alone: the same noise for other eigenvalues, each of which stands for so
  /// many modes and holds the sum of their moments. Else null.
  virtual std::shared_ptr<const GradientNoise> for_spectrum(const Vector& /*eigenvalues*/,
                                                            const Vector& /*counts*/) const {
    return nullptr;
  }
  /// For such a noise, how strongly a mode's moment feeds itself, over its eigenvalue squared.
  virtual double self_feeding() const { return 0; }
  /// Rough count of arithmetic in one `apply`.
  virtual double cost() const = 0;

  /// Below one exactly when U -> gain * noise(U, 0, 0) has spectral radius below one, and growing with the gain.
  virtual double load(View gain) const;
  /// The Q with Q = noise(gain * Q, 0, 1). Needs load(gain) < 1.
  virtual Vector settle(View gain) const;

  /// noise(0, 0, 1) on the diagonal: the gradient's variance at the optimum, mode by mode.
  Vector variance_at_optimum() const;
  /// Ones on the diagonal.
  Vector identity_entries() const;

 private:
  Vector eigenvalues_;
  bool coupled_;
};

}  // namespace sgdcast
