#pragma once

#include "fokker_planck/coefficients.hpp"
#include "fokker_planck/stencils.hpp"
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
  CentralFluxes(const GridCoefficients& coefficients, const HigherTerms& higher, size_t half);

  /// Call it whenever the coefficients have changed.
  void set_time(double time);

  void apply(View masses, Span out);
  double cost() const;
  /// About the largest size of its eigenvalues, and no less, without the higher terms.
  double stiffness() const;
  /// In cells along an axis.
  size_t reach() const { return higher_.empty() ? first_[0].reach() : higher_.back().reach(); }
  /// Its entries. In two or three dimensions they are many.
  JumpChain assemble(Effort& effort) const;

 private:
  const Grid& grid() const { return coefficients_.grid(); }
  bool couples(size_t i, size_t j) const { return i != j && uniform_[i][j] != 0.0; }
  size_t cross_terms() const;
  /// The masses from node `first` on, times the diffusion (i, j).
  View diffused(size_t i, size_t j, View masses, size_t first, Span out) const;
  /// For the slab of nodes that begins at `first`: the flux along one axis, without the derivatives along that axis
  /// and the first.
  void fill_flow(size_t axis, View masses, size_t first, Span flow);
  /// Adds to that slab the divergence along one axis of `flow_` and of the axis' own diffusion.
  void add_divergence(size_t axis, View masses, size_t first, Span out);
  void apply_by_slabs(View masses, Span out);

  const GridCoefficients& coefficients_;
  std::vector<AxisOperator> first_, second_, pointwise_, higher_;
  std::function<void(double, Span)> fill_higher_;
  Matrix higher_coefficients_;
  /// Each entry of the diffusion, if it is the same at every node.
  std::array<std::array<std::optional<double>, max_grid_dimension>, max_grid_dimension> uniform_;
  Vector flow_, product_;
  /// The last few slabs of the first axis' flow, and of the masses times each diffusion (0, j).
  Matrix flows_;
  std::vector<Matrix> diffusions_;
};

}  // namespace sgdcast
