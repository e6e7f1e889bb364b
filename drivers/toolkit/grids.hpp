#pragma once

#include "hermite/equilibrium.hpp"
#include "markov/refine_passage.hpp"
#include "sgdcast/result.hpp"
#include "spectrum/refine_spectrum.hpp"

// Names for what the grid solvers return. Each `store` adds the contract's variables to a group that has its name
// already, and returns the warnings that go with them. It throws SolverError if refinement ended far from the
// tolerance.
namespace sgdcast {

using Warnings = std::vector<Warning>;

/// A solution with no picture gives its moments only.
Warnings store(Group& group, DensitySolution solution, const DensityProblem& problem, const GridOptions& options);
Warnings store(Group& group, HermiteSolution solution, const DensityProblem& problem, const GridOptions& options);
Warnings store(Group& group, const PassageSolution& solution, const DensityProblem& problem,
               const GridOptions& options);
Warnings store(Group& group, const SpectrumSolution& solution, const DensityProblem& problem,
               const GridOptions& options);

/// The variables of a law, with their coordinates.
Group passage_group(const PassageLaw& law, View times);

}  // namespace sgdcast
