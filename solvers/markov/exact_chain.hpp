#pragma once

#include "markov/refine_passage.hpp"
#include "refine/density.hpp"

// The Kolmogorov recursion (Orr 2.2) and its backward form (2.31), on a grid. Landing points are shared among nodes by
// Lagrange weights of order 4 or 6, which add no false diffusion, and the quadrature is refined with the grid.
namespace sgdcast {

/// Throws OptionError unless a chain can be asked this.
void check_chain_problem(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options);

/// With `fields`, an equilibrium has its circulation.
DensitySolution chain_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options,
                              Wanted wanted, const Observer& observer, bool fields = false);

PassageSolution chain_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                              const GridOptions& options, const Observer& observer, const Splitting& splitting = {});

}  // namespace sgdcast
