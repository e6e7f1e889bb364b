#pragma once

#include "core/schedule.hpp"
#include "grid/scout.hpp"

namespace sgdcast {

/// The law of the update direction H as weighted atoms.
struct JumpAtoms {
  Vector weights;
  /// The atoms at one state: (axis, atom).
  std::function<void(View state, Span directions)> fill;
  double cost = 10;  ///< Rough count of arithmetic for one atom.
};

/// The Markov chain  w' = w + rate(t) H(w),  with a fresh random H at each update.
class UpdateChain {
 public:
  virtual ~UpdateChain() = default;
  virtual size_t dimension() const = 0;
  /// Whether H takes finitely many values, so that its atoms are exact.
  virtual bool is_discrete() const = 0;
  /// A quadrature with about `count` atoms in all, and at most `longest` along one random variable.
  virtual JumpAtoms atoms(double count, size_t longest) const = 0;
  virtual double rate(double update) const = 0;
  virtual bool has_constant_rate() const = 0;
};

// The Kolmogorov recursion (Orr 2.2) and its backward form (2.31), on a grid. Landing points are shared among nodes by
// Lagrange weights of order 4 or 6, which add no false diffusion, and the quadrature is refined with the grid.
// `guide` is the chain's diffusion approximation, and only serves to guess the bounds.

Result solve_chain_density(const UpdateChain& chain, const DriftDiffusion& guide, const DensityProblem& problem,
                           const GridOptions& options, bool knows_moments, const Observer& observer);

Result solve_chain_passage(const UpdateChain& chain, const DriftDiffusion& guide, const DensityProblem& problem,
                           const Condition& target, const GridOptions& options, const Observer& observer);

}  // namespace sgdcast
