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

/// The warning for an error above the tolerance. Far above it, unless the cells are given, it throws SolverError.
std::optional<Warning> check_error(const std::string& method, double error, const GridOptions& options,
                                   std::string_view remedy);

/// A solution with no picture gives its moments only.
Warnings store(Group& group, DensitySolution solution, const DensityProblem& problem, const GridOptions& options);
Warnings store(Group& group, HermiteSolution solution, const DensityProblem& problem, const GridOptions& options);
Warnings store(Group& group, const PassageSolution& solution, const DensityProblem& problem,
               const GridOptions& options);
Warnings store(Group& group, const SpectrumSolution& solution, const DensityProblem& problem,
               const GridOptions& options);

/// The variables of a law, or of its errors, with their coordinates. Those that `like` leaves unknown are left out.
Group passage_group(const PassageLaw& law, View times, const PassageLaw& like);

}  // namespace sgdcast
