#pragma once

#include "markov/refine_passage.hpp"
#include "phase/equations.hpp"
#include "refine/density.hpp"
#include "spectrum/refine_spectrum.hpp"

// The problem, the options and the answers are those of the weight alone. There must be no walls.
namespace sgdcast {

/// With `fields`, the solution has the density of the weight and its step.
DensitySolution momentum_density(HeavyBall ball, const DensityProblem& problem, const GridOptions& options,
                                 Wanted wanted, bool fields, const Observer& observer);

/// Its fields are for a previous step of zero.
PassageSolution momentum_passage(HeavyBall ball, const DensityProblem& problem, const Condition& target,
                                 const Splitting& splitting, const GridOptions& options, const Observer& observer);

SpectrumSolution momentum_spectrum(HeavyBall ball, const SpectrumProblem& problem, const GridOptions& options,
                                   const Observer& observer);

}  // namespace sgdcast
