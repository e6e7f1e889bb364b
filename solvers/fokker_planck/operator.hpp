#pragma once

#include <optional>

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

enum class Flux {
  central,  ///< Eighth order away from walls. It ripples where the density is not resolved.
  fitted,   ///< See `fitted_chain`.
};

/// The right-hand side of the forward equation on a grid, for the masses of the cells. Every integrator works on this.
class FluxOperator {
 public:
  /// Everything must outlive it. `half` is half the order of the central fluxes.
  FluxOperator(const DriftDiffusion& model, const HigherTerms& higher, const Grid& grid, Flux flux, Effort& effort,
               size_t half = 4);

  const Grid& grid() const { return coefficients_.grid(); }
  Effort& effort() const { return effort_; }

  /// Call it before anything below.
  void set_time(double time);

  bool has_jumps() const { return coefficients_.interfaces().any(); }
  void apply(View masses, Span out);
  double cost() const;
  /// A bound on the size of its eigenvalues.
  double stiffness() const;
  /// A bound on the frequency of oscillations that may last.
  double frequency() const;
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
  JumpChain assemble() const;

  GridCoefficients coefficients_;
  Flux flux_;
  Effort& effort_;
  std::vector<AxisOperator> first_, second_, pointwise_, higher_;
  std::function<void(double, Span)> fill_higher_;
  Matrix higher_coefficients_;
  bool has_cross_terms_ = false;
  std::optional<JumpChain> central_, fitted_;
  Vector flow_, product_;
};

}  // namespace sgdcast
