#pragma once

#include "fokker_planck/central.hpp"
#include "markov/refine_passage.hpp"
#include "refine/density.hpp"

namespace sgdcast {

/// Whether the series cut off after this derivative is well-posed: its highest even term must damp short waves.
constexpr bool is_well_posed(size_t order) { return order < 2 || order % 4 >= 2; }

/// The forward equation, with the Kramers-Moyal terms if there are any. With `fields`, an equilibrium has its
/// currents.
DensitySolution diffusion_density(const DriftDiffusion& model, const HigherTerms& higher, const DensityProblem& problem,
                                  const GridOptions& options, Wanted wanted, const Observer& observer,
                                  bool fields = false);

PassageSolution diffusion_passage(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                                  const GridOptions& options, const Observer& observer,
                                  const Splitting& splitting = {});

/// The same on one grid.
PassageLaw diffusion_passage_on(const Grid& grid, const DriftDiffusion& model, const DensityProblem& problem,
                                const Condition& target, const Splitting& splitting, const GridOptions& options,
                                Effort& effort);

}  // namespace sgdcast
