#include "spectrum/solve.hpp"

#include "fokker_planck/balance.hpp"
#include "fokker_planck/creases.hpp"
#include "fokker_planck/fitted.hpp"
#include "markov/chain_builder.hpp"

namespace sgdcast {

GridOperator diffusion_operator(const DriftDiffusion& model, const Condition& target, const Grid& grid, bool is_fine,
                                double tolerance, Effort& effort) {
  GridCoefficients coefficients(model, grid, effort);
  coefficients.set_time(0);
  const Matrix peclets = link_peclets(model, grid, tolerance, effort);
  const Legs legs(grid, target);
  const Creases creases = nearest_creases(grid, legs);
  JumpChain chain = fitted_chain(
      coefficients, legs, {&peclets, true, is_fine ? Stencils::differences : Stencils::fitted, &creases}, effort);
  if (grid.dimension() > 1) chain = with_pace_limited(std::move(chain), tolerance);
  // A node inside the target would otherwise be a slow mode by itself.
  const double fastest = max_abs(chain.outflow);
  for (size_t node = 0; node < chain.size(); ++node) {
    if (legs.is_inside(node)) chain.arrive[node] = chain.outflow[node] = fastest;
  }
  Vector balanced = is_fine ? Vector() : balanced_masses(coefficients, peclets, tolerance).value_or(Vector());
  const bool is_line = grid.dimension() == 1 && !grid.axes[0].is_periodic();
  return {grid, std::move(chain), {}, is_line || (!balanced.empty() && grid.dimension() < 3), std::move(balanced)};
}

SpectrumSolution diffusion_spectrum(const DriftDiffusion& model, const SpectrumProblem& problem,
                                    const GridOptions& options, const Observer& observer) {
  const SpectrumLayout layout = first_spectrum_grid(model, problem, options, false);
  const Grid& first = layout.grid;
  const auto scheme = [&](bool is_fine) {
    return SpectrumScheme{[&, is_fine](const Grid& grid, Effort& effort) {
                            return diffusion_operator(model, problem.target, grid, is_fine, options.tolerance, effort);
                          },
                          is_fine && !layout.has_corners ? 4.0 : 2.0};
  };
  // Fitted rates keep the digits of rare hops and the order of real modes. Elsewhere differences need far fewer cells.
  Effort effort(fixed_grid_effort, observer);
  std::vector schemes{scheme(true)};
  if (first.dimension() == 1 || scheme(false).build(first, effort).is_real) {
    schemes = {scheme(false)};
  } else if (!has_quiet_axis(model, problem.around.start, 0)) {
    schemes.insert(layout.wells > 1 ? schemes.begin() : schemes.end(), scheme(false));
  }
  return refine_spectrum(schemes, first, problem, options, observer);
}

SpectrumSolution chain_spectrum(const UpdateChain& chain, const SpectrumProblem& problem, const GridOptions& options,
                                const Observer& observer) {
  const auto build = [&](const Grid& grid, Effort& effort) {
    GridOperator op{grid, ChainBuilder(chain, grid, problem.target, effort).build(chain.rate(1))};
    if (problem.target) op.free = ChainBuilder(chain, grid, {}, effort).build(chain.rate(1));
    return op;
  };
  const Grid first = first_spectrum_grid(*chain.approximation(), problem, options, true).grid;
  // A rate is a slope of the mean jump, and the few draws that a plane affords can make that a staircase.
  const double order = chain.is_discrete() ? 0 : first.dimension() > 1 ? 1 : 2.5;
  return refine_spectrum({{build, order, true, chain.is_discrete()}}, first, problem, options, observer);
}

}  // namespace sgdcast
