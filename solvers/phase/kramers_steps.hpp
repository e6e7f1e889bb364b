#pragma once

#include "fokker_planck/stepping.hpp"

namespace sgdcast {

/// Carries the start's masses through the times of the weight's problem, and shows them to `record` at each. `phase`
/// watches the states in between. Returns an estimate of the L1 error of the time steps.
double carry_kramers(FluxOperator& op, const DriftDiffusion& equation, const DensityProblem& problem, Vector masses,
                     TimeIntegrator integrator, double tolerance, Frames& phase,
                     const std::function<void(View)>& record);

}  // namespace sgdcast
