#pragma once

#include "sgdcast/density.hpp"

// The Kolmogorov recursion of an UpdateChain, with no diffusion approximation. Times are whole numbers of updates.
namespace sgdcast {

/// The density after each count of updates, or at equilibrium, as the group "exact" with `error_estimate`.
Result solve_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options = {},
                     const Observer& observer = {});

/// The first update that lands in `target`. To jump over it does not count.
Result solve_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                     const GridOptions& options = {}, const Observer& observer = {});

}  // namespace sgdcast
