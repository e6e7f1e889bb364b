#pragma once

#include "fokker_planck/line_band.hpp"
#include "fokker_planck/sweep.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// The Kramers-Moyal terms beyond the second, in one dimension: dP/dt gains (-d/dx)^k (c_k P) for k = 3 ... order.
struct HigherTerms {
  size_t order = 2;
  /// Binds to points; the function it returns fills (k - 3, point) for a time.
  std::function<std::function<void(double time, Span coefficients)>(Vector points)> bind;
};

/// The right-hand side of the forward equation by central fluxes of order `2 half`.
class CentralFluxes {
 public:
  /// The coefficients must outlive it.
  CentralFluxes(const GridCoefficients& coefficients, const HigherTerms& higher, size_t half, int threads);

  /// Call it whenever the coefficients have changed.
  void set_time(double time);

  /// See `PiecewiseMap`.
  double apply(View masses, const PieceUse& use);
  double cost() const;
  /// About the largest size of its eigenvalues, and no less, without the higher terms.
  double stiffness() const;
  /// In cells along an axis.
  size_t reach() const { return higher_.empty() ? derivatives_[0].first.reach() : higher_.back().reach(); }
  bool has_higher_terms() const { return !higher_.empty(); }
  /// Its entries. In two or three dimensions they are many.
  JumpChain assemble(Effort& effort) const;

 private:
  const Grid& grid() const { return coefficients_.grid(); }
  size_t cross_terms() const;

  const GridCoefficients& coefficients_;
  std::vector<AxisDerivatives> derivatives_;
  std::optional<LineBand> line_;
  bool is_line_set_ = false;
  std::optional<FluxSweep> sweep_;  ///< In two or three dimensions.
  std::vector<AxisOperator> higher_;
  std::function<void(double, Span)> fill_higher_;
  Matrix higher_coefficients_;
};

}  // namespace sgdcast
