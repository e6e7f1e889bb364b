#pragma once

#include "fokker_planck/operator.hpp"

namespace sgdcast {

/// Whether the series cut off after this derivative is well-posed: its highest even term must damp short waves.
constexpr bool is_well_posed(size_t order) { return order < 2 || order % 4 >= 2; }

/// `solve_density` with the higher terms, as the group `method`. If `knows_moments`, the bounds need only hold the
/// mass.
Result solve_expansion(const std::string& method, const DriftDiffusion& model, const HigherTerms& higher,
                       const DensityProblem& problem, const GridOptions& options, bool knows_moments,
                       const Observer& observer);

}  // namespace sgdcast
