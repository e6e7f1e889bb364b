#pragma once

#include "sgdcast/equations.hpp"
#include "sgdcast/errors.hpp"
#include "sgdcast/observer.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

/// The density at each time, or at equilibrium, as the group "fokker_planck" with `error_estimate`.
///
///     Result result = solve_density(model, {.start = {1.0}, .times = {0.5, 1.0}});
///     const Variable& density = result.at("fokker_planck").at("density");
Result solve_density(const DriftDiffusion& model, const DensityProblem& problem, const GridOptions& options = {},
                     const Observer& observer = {});

/// The time to first reach `target`: survival and passage_density at the times, mean_time, hit_probability, quantile.
Result solve_passage(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                     const GridOptions& options = {}, const Observer& observer = {});

}  // namespace sgdcast
