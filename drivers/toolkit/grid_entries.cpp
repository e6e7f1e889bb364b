// The installed entry points of the grid solvers.
#include <fmt/format.h>

#include "fokker_planck/solve.hpp"
#include "grid/first_grid.hpp"
#include "markov/exact_chain.hpp"
#include "sgdcast/chain.hpp"
#include "sgdcast/hermite.hpp"
#include "toolkit/grids.hpp"
#include "toolkit/keys.hpp"

namespace sgdcast {
namespace {

template <class Solve>
Result named(const char* method, const DensityProblem& problem, const GridOptions& options, const Solve& solve) {
  Result result{{Group{method}}};
  result.warnings = store(result.groups[0], with_keys(solve), problem, options);
  return result;
}

Matrix taylor_matrix(const HermiteProblem& problem) {
  if (problem.order > highest_hermite_order)
    throw InputError(fmt::format("the order may be at most {}", highest_hermite_order));
  const size_t degree = hermite_degree(problem.order);
  Matrix taylor(degree + 1, degree + 1);
  for (size_t k = 0; k < std::min(degree, problem.jump_moments.size()); ++k) {
    const Vector& row = problem.jump_moments[k];
    std::copy_n(row.begin(), std::min(row.size(), taylor.columns), taylor.row(k + 1).begin());
  }
  if (!all_finite(taylor.values) || !(problem.rate > 0 && problem.rate < inf) || !std::isfinite(problem.centre))
    throw InputError("the jump moments and the centre must be finite, and the rate positive");
  if (!(taylor(1, 1) < 0 && taylor(2, 0) > 0) || square(taylor(1, 0)) > 1e-12 * taylor(2, 0))
    throw InputError("at the centre <H> must be zero and falling, and <H^2> positive");
  return taylor;
}

}  // namespace

Result solve_density(const DriftDiffusion& model, const DensityProblem& problem, const GridOptions& options,
                     const Observer& observer) {
  return named("fokker_planck", problem, options,
               [&] { return diffusion_density(model, {}, problem, options, Wanted::all, observer); });
}

Result solve_passage(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                     const GridOptions& options, const Observer& observer) {
  return named("fokker_planck", problem, options,
               [&] { return diffusion_passage(model, problem, target, options, observer); });
}

Result solve_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options,
                     const Observer& observer) {
  return named("exact", problem, options,
               [&] { return chain_density(chain, problem, options, Wanted::all, observer); });
}

Result solve_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                     const GridOptions& options, const Observer& observer) {
  return named("exact", problem, options, [&] { return chain_passage(chain, problem, target, options, observer); });
}

Result expand_equilibrium(const HermiteProblem& problem, const GridOptions& options, const Observer& observer) {
  const DensityProblem settled{{problem.centre}};
  return named("perturbation", settled, options, [&] {
    check_grid_problem(1, settled, options);
    if (!options.walls.empty()) throw OptionError(Option::walls, "the series knows nothing of walls");
    return sum_hermite_series(taylor_matrix(problem), problem.rate, problem.centre, problem.order, settled, options,
                              observer);
  });
}

}  // namespace sgdcast
