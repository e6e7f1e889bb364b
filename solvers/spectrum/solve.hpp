#pragma once

#include "spectrum/refine_spectrum.hpp"

// The slow modes of the operators that passages use.
namespace sgdcast {

SpectrumSolution diffusion_spectrum(const DriftDiffusion& model, const SpectrumProblem& problem,
                                    const GridOptions& options, const Observer& observer);

SpectrumSolution chain_spectrum(const UpdateChain& chain, const SpectrumProblem& problem, const GridOptions& options,
                                const Observer& observer);

/// The generator of a diffusion that a target, which may be empty, absorbs. It takes `Stencils::differences` if
/// `is_fine`.
GridOperator diffusion_operator(const DriftDiffusion& model, const Condition& target, const Grid& grid, bool is_fine,
                                double tolerance, Effort& effort);

}  // namespace sgdcast
