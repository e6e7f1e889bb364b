#pragma once

#include <optional>

#include "fokker_planck/central.hpp"

namespace sgdcast {

enum class Flux {
  central,  ///< Eighth order away from walls. It ripples where the density is not resolved.
  fitted,   ///< See `fitted_chain`.
  upwind,   ///< The same, of higher order where an axis has no noise; see `Fitting`.
};

/// The right-hand side of the forward equation on a grid, for the masses of the cells. Every integrator works on this.
class FluxOperator {
 public:
  /// Everything must outlive it. `half` is half the order of the central fluxes.
  FluxOperator(const DriftDiffusion& model, const HigherTerms& higher, const Grid& grid, Flux flux, Effort& effort,
               size_t half = widest_half);

  const Grid& grid() const { return coefficients_.grid(); }
  const GridCoefficients& coefficients() const { return coefficients_; }
  Effort& effort() const { return effort_; }

  /// Call it before anything below.
  void set_time(double time);

  /// Whether it is central, with no higher terms.
  bool is_plain() const { return central_ && !central_->has_higher_terms(); }
  bool has_jumps() const { return coefficients_.interfaces().any(); }
  void apply(View masses, Span out);
  /// `apply`, with the effort of a term of a series counted.
  PiecewiseMap counted_map();
  double cost() const { return cost_; }
  /// A bound on the size of its eigenvalues.
  double stiffness();
  /// A bound on the drift, in cells.
  double speed() const;
  /// About the frequency of oscillations that may last.
  double frequency();
  void diagonal(Span out) const;
  /// Of a one-dimensional operator with no periodic wall; else 0.
  size_t bandwidth() const;
  /// Rough count of arithmetic for factorising it, and for one solve; inf if the factors would not fit in memory.
  std::pair<double, double> direct_costs() const;

  /// Solves with (shift - operator), forward only. It is valid until the time changes.
  std::unique_ptr<Resolvent> resolvent(double shift, double uses);
  /// Its entries. For central fluxes in two or three dimensions they are many.
  const JumpChain& chain();
  const JumpChain& fitted();

 private:
  size_t reach() const { return central_ ? central_->reach() : 1; }
  void count_cost();

  GridCoefficients coefficients_;
  Effort& effort_;
  Flux flux_;
  double cost_ = 0;
  std::unique_ptr<CentralFluxes> central_;  ///< Null for fitted fluxes.
  std::optional<JumpChain> assembled_, fitted_;
  std::optional<double> frequency_;
};

}  // namespace sgdcast
