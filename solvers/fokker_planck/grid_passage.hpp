#pragma once

#include "fokker_planck/fitted.hpp"
#include "grid/targets.hpp"
#include "markov/jump_chain.hpp"
#include "markov/passage_law.hpp"

namespace sgdcast {

/// A diffusion's passage, on one grid at a time.
struct GridPassage {
  const DriftDiffusion& model;
  const DensityProblem& problem;
  const Condition& target;
  const Splitting& splitting;

  struct Sketch {
    PassageLaw law;
    bool has_jumps;  ///< In the coefficients.
  };

  PassageLaw law(const Grid& grid, Stencils stencils, double tolerance, TimeIntegrator integrator,
                 Effort& effort) const;
  /// Roughly, and as if the coefficients were always those of the last time.
  Sketch sketch(const Grid& grid, double tolerance, Effort& effort) const;
  /// The rough chain at time zero, and the masses that start outside the target.
  std::pair<JumpChain, Vector> beginning(const Grid& grid, double tolerance, Effort& effort) const;
};

}  // namespace sgdcast
