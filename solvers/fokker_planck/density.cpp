#include "fokker_planck/solve.hpp"
#include "fokker_planck/stepping.hpp"
#include "grid/first_grid.hpp"
#include "grid/start.hpp"
#include "linear/krylov.hpp"

namespace sgdcast {
namespace {

void evolve(FluxOperator& op, Flux flux, const DriftDiffusion& model, const DensityProblem& problem,
            TimeIntegrator integrator, double tolerance, Frames& frames) {
  Vector masses = gaussian_masses(op.grid(), problem.start, problem.covariance, flux == Flux::central ? 8 : 2);
  const auto stepper = make_stepper(integrator, op, model, problem.times, tolerance, frames);
  double now = 0;
  for (const double time : problem.times) {
    if (time > now) frames.time_error += stepper->advance(masses, now, time, tolerance / problem.times.size());
    frames.record(masses);
    now = time;
  }
  if (!op.grid().absorbs()) frames.time_error += std::abs(sum(masses) - 1);
}

// Corrects the fitted equilibrium towards the central operator's, with the fitted operator as the preconditioner. The
// likeliest node is held fixed. Between deep wells this cannot converge, and the fitted scheme takes over.
Vector corrected_equilibrium(FluxOperator& op, Vector masses) {
  const size_t mode = std::ranges::max_element(masses) - masses.begin();
  const double pin = op.fitted().outflow[mode];
  const JumpChain pinned = op.fitted().pinned(mode, pin);
  const auto rough = make_resolvent(pinned, op.grid(), 0, op.effort(), 3);
  Vector work(masses.size());
  const LinearMap system = [&](View in, Span out) {
    std::ranges::copy(in, work.begin());
    rough->roughly_forward(work);
    op.apply(work, out);
    op.effort().spend(150.0 * out.size());
    out[mode] -= pin * work[mode];
  };
  Vector residual(masses.size());
  op.apply(masses, residual);
  Vector correction(masses.size());
  const bool converged =
      solve_gmres(system, residual, correction, 1e-8, 1200, std::clamp<size_t>(60'000'000 / masses.size(), 20, 120));
  rough->roughly_forward(correction);
  if (!converged) throw SolverError("the equilibrium did not converge on this grid");
  add_scaled(masses, -1, correction);
  scale(masses, 1 / sum(masses));
  return masses;
}

void settle(FluxOperator& op, Flux flux, const DensityProblem& problem, Frames& frames) {
  op.set_time(0);
  const Vector start = gaussian_masses(op.grid(), problem.start, problem.covariance, 2);
  const bool corrects = flux == Flux::central && op.grid().dimension() > 1;
  JumpChain chain = corrects ? op.fitted() : op.chain();
  add_scaled(chain.outflow, -1, chain.lost);  // What the higher terms leak through the walls is kept in.
  std::ranges::fill(chain.lost, 0);
  Vector masses = stationary_masses(chain, op.grid(), start, op.effort());
  frames.record(corrects ? corrected_equilibrium(op, std::move(masses)) : masses);
}

}  // namespace

DensitySolution diffusion_density(const DriftDiffusion& model, const HigherTerms& higher, const DensityProblem& problem,
                                  const GridOptions& options, bool knows_moments, const Observer& observer) {
  check_grid_problem(model.dimension(), problem, options);
  const bool settles = problem.times.empty();
  if (settles && model.depends_on_time())
    throw OptionError(Option::times, "an equilibrium needs a model and a rate that do not depend on time");
  // CVODES' higher orders are unstable for the waves that odd derivatives carry.
  const bool has_waves = higher.order > 2 && model.depends_on_time() && options.integrator == TimeIntegrator::automatic;
  const TimeIntegrator integrator = has_waves ? TimeIntegrator::crank_nicolson : options.integrator;
  const auto scheme = [&](Flux flux) {
    return DensityScheme{[&, flux](Frames& frames, double tolerance, Effort& effort) {
                           FluxOperator op(model, higher, frames.grid(), flux, effort);
                           settles ? settle(op, flux, problem, frames)
                                   : evolve(op, flux, model, problem, integrator, tolerance, frames);
                           frames.has_kinks = op.has_jumps();
                         },
                         flux == Flux::central ? high_order : 2};
  };
  DensityPlan plan{{}, {}, knows_moments, higher.order <= 2, higher.order <= 2 ? &model : nullptr};
  if (higher.order > 2 || !settles || model.dimension() > 1) plan.schemes.push_back(scheme(Flux::central));
  if (higher.order <= 2) plan.schemes.push_back(scheme(Flux::fitted));
  return refine_density(plan, model, problem, options, observer);
}

}  // namespace sgdcast
