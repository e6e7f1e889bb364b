#include "fokker_planck/balance.hpp"
#include "fokker_planck/fitted.hpp"
#include "fokker_planck/solve.hpp"
#include "fokker_planck/stepping.hpp"
#include "fokker_planck/window.hpp"
#include "grid/line.hpp"
#include "grid/retimed.hpp"
#include "grid/scout.hpp"
#include "grid/start.hpp"
#include "grid/travel.hpp"
#include "linear/krylov.hpp"
#include "refine/relay.hpp"

namespace sgdcast {
namespace {

constexpr double cut_share = 1.0 / 16;  // Of the tolerance, for what the cuts of a window take.
constexpr double most_jumps = 1e11;

// The density in time, on one grid after another.
struct Evolution {
  const DriftDiffusion& model;
  const HigherTerms& higher;
  const DensityProblem& problem;
  Flux flux;
  TimeIntegrator integrator;
  std::optional<Trail> trail;  // If grids may be cut.

  void operator()(Frames& frames, double tolerance, Effort& effort) {
    Window window(frames.grid(), trail ? trail->take() : Box());
    if (!record_within(window, frames, tolerance, effort)) {
      Window whole(frames.grid(), {});
      record_within(whole, frames, tolerance, effort);
    }
  }

  // Goes on from the last frame. False if it has stopped because the cuts take too much.
  bool record_within(Window& window, Frames& frames, double tolerance, Effort& effort) {
    const Grid& grid = frames.grid();
    const size_t first = frames.count();
    FluxOperator op(model, higher, window.grid(), flux, effort);
    Vector masses = first > 0 ? frames.masses(first - 1)
                    : !frames.start.empty()
                        ? frames.start
                        : gaussian_masses(grid, problem.start, problem.covariance, flux == Flux::central ? 8 : 2);
    if (trail) trail->follow(grid, masses);
    masses = window.cropped(std::move(masses));
    const Watch watch = [&](View part) {
      const View state = window.padded(part);
      frames.watch(state);
      if (trail) trail->follow(grid, state);
    };
    const auto stepper = make_stepper(integrator, op, model, problem.times, tolerance, watch);
    double harm = 0;
    for (size_t j = first; j < problem.times.size(); ++j) {
      const double now = j == 0 ? 0 : problem.times[j - 1];
      const double time = problem.times[j];
      const double error = time > now ? stepper->advance(masses, now, time, tolerance / problem.times.size()) : 0;
      const View state = window.padded(masses);
      if (trail) trail->follow(grid, state);
      const double lost = grid.absorbs() ? 0 : std::abs(sum(masses) - 1);
      const std::optional<double> own = window.is_cut() ? trail->harm_of(lost) : lost;
      if (!own) break;
      harm = std::max(harm, *own);
      frames.time_error += error;
      frames.record(state);
    }
    frames.time_error += harm;
    frames.has_kinks = op.has_jumps();
    return frames.count() == problem.times.size();
  }
};

// Corrects the fitted equilibrium towards the central operator's, with the fitted operator as the preconditioner. The
// likeliest node is held fixed.
Vector corrected_equilibrium(FluxOperator& op, const JumpChain& fitted, Vector masses, const DriftDiffusion* model) {
  const size_t mode = std::ranges::max_element(masses) - masses.begin();
  const double pin = fitted.outflow[mode];
  const JumpChain pinned = fitted.pinned(mode, pin);
  const auto rough = make_resolvent(pinned, op.grid(), 0, op.effort(), 3);
  // The fluxes' rounding builds up over all the jumps that mass makes on its way to that node. Between deep wells it
  // drowns the hops, on finer grids too, and the fitted scheme must take over.
  Vector work = masses;
  for (size_t node = 0; node < work.size(); ++node) work[node] *= fitted.outflow[node];
  rough->roughly_forward(work);
  if (sum(work) > most_jumps) throw OutOfEffort("hops between the wells are too rare for central fluxes");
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
  // Where the drift turns far faster than it damps, the fitted rates' false diffusion makes them no guide.
  // Elimination with rates of both signs would not keep the hops between wells.
  if (!converged && op.direct_costs().first < inf && model != nullptr &&
      find_wells(*model, op.grid().box(), op.grid().box()).size() < 2)
    return stationary_masses(op.chain(), op.grid(), masses, op.effort());
  if (!converged) throw SolverError("the equilibrium did not converge on this grid");
  add_scaled(masses, -1, correction);
  scale(masses, 1 / sum(masses));
  return masses;
}

// `model` is null if the equation has higher terms. Returns whether there is detailed balance.
bool settle(FluxOperator& op, Flux flux, const DriftDiffusion* model, const DensityProblem& problem, double tolerance,
            Frames& frames) {
  op.set_time(0);
  const Matrix peclets = model != nullptr ? link_peclets(*model, op.grid(), tolerance, op.effort()) : Matrix();
  if (const std::optional<Vector> masses = balanced_masses(op.coefficients(), peclets, tolerance)) {
    frames.record(*masses);
    return true;
  }
  const Vector start = gaussian_masses(op.grid(), problem.start, problem.covariance, 2);
  const bool corrects = flux == Flux::central && op.grid().dimension() > 1;
  const Condition no_target;
  JumpChain chain = flux == Flux::central && !corrects
                        ? op.chain()
                        : fitted_chain(op.coefficients(), {op.grid(), no_target}, {&peclets, true}, op.effort());
  add_scaled(chain.outflow, -1, chain.lost);  // What the higher terms leak through the walls is kept in.
  std::ranges::fill(chain.lost, 0);
  Vector masses = stationary_masses(chain, op.grid(), start, op.effort());
  frames.record(corrects ? corrected_equilibrium(op, chain, std::move(masses), model) : masses);
  return false;
}

DensityPlan plan_for(const DriftDiffusion& model, const HigherTerms& higher, const DensityProblem& problem,
                     const GridOptions& options, Wanted wanted, bool fields = false) {
  const bool settles = problem.times.empty();
  // CVODES' higher orders are unstable for the waves that odd derivatives carry.
  const bool has_waves = higher.order > 2 && model.depends_on_time() && options.integrator == TimeIntegrator::automatic;
  const TimeIntegrator integrator = has_waves ? TimeIntegrator::crank_nicolson : options.integrator;
  // A region's mass may be wanted far out in a tail.
  const bool may_cut = model.dimension() > 1 && !options.bounds.empty() && options.cells.empty() &&
                       problem.regions.empty() && std::ranges::none_of(options.walls, absorbs);
  const auto scheme = [&](Flux flux) {
    Evolution evolve{model, higher, problem, flux, integrator};
    if (may_cut && flux == Flux::central) evolve.trail.emplace(cut_share * options.tolerance);
    const auto solve = [&, flux, fields](Frames& frames, double /*tolerance*/, Effort& effort) {
      FluxOperator op(model, higher, frames.grid(), flux, effort);
      const bool is_balanced =
          settle(op, flux, higher.order <= 2 ? &model : nullptr, problem, options.tolerance, frames);
      if (fields)
        frames.currents = currents_of(model, op.grid(), frames.masses(0), is_balanced, !options.walls.empty());
      frames.has_kinks = op.has_jumps();
    };
    DensityScheme own{solve, flux == Flux::central ? high_order : 2, flux == Flux::fitted};
    if (!settles) own.solve = evolve;
    return own;
  };
  DensityPlan plan{{}, {}, wanted, higher.order <= 2, higher.order <= 2 ? &model : nullptr};
  if (higher.order > 2 || !settles || model.dimension() > 1) plan.schemes.push_back(scheme(Flux::central));
  if (higher.order <= 2) plan.schemes.push_back(scheme(Flux::fitted));
  return plan;
}

// An equilibrium needs no start, so if the model is not defined there the nearest well takes its place.
std::optional<Vector> start_within_model(const DriftDiffusion& model, const Vector& start, const Box& bounds) {
  Box around;
  bool is_defined = true;
  for (size_t i = 0; i < start.size(); ++i) {
    const auto [drift, diffusion] = Line{model, i, start, 0}.at(Vector{start[i]});
    is_defined = is_defined && std::isfinite(drift[0]) && diffusion[0] >= 0;
    around.push_back({start[i] - 1, start[i] + 1});
  }
  const std::vector<Well> wells = is_defined ? std::vector<Well>() : find_wells(model, around, bounds);
  return wells.empty() ? std::nullopt : std::optional(wells[0].centre);
}

// Nothing if the packet is not worth following, cannot be followed, or comes near the user's bounds.
std::optional<DensitySolution> follow_packet(const DriftDiffusion& model, const DensityProblem& problem,
                                             const GridOptions& options, const std::optional<Lap>& lap,
                                             const Observer& observer) try {
  const std::optional<Travelling> travelling = Travelling::of(model, problem, options);
  if (!travelling) return std::nullopt;
  const Box reach = travelling->swept(scout_paths(*travelling, problem, problem.times.back()));
  for (size_t i = 0; i < options.bounds.size(); ++i) {
    if (reach[i][0] < options.bounds[i][0] || reach[i][1] > options.bounds[i][1]) return std::nullopt;
  }
  const GridOptions free{.tolerance = options.tolerance,
                         .integrator = options.integrator,
                         .storage = options.storage,
                         .threads = options.threads};
  const HigherTerms none;
  DensityPlan plan = plan_for(*travelling, none, problem, free, Wanted::all);
  plan.diffusion = nullptr;
  plan.lap = lap;
  plan.offsets = travelling->offsets(problem.times);
  return refine_density(plan, *travelling, problem, free, observer);
} catch (const OptionError&) {  // The window has passed the end of the model.
  return std::nullopt;
}

}  // namespace

DensitySolution diffusion_density(const DriftDiffusion& model, const HigherTerms& higher, const DensityProblem& problem,
                                  const GridOptions& options, Wanted wanted, const Observer& observer, bool fields) {
  check_grid_problem(model.dimension(), problem, options);
  if (problem.times.empty() && model.depends_on_time())
    throw OptionError(Option::times, "an equilibrium needs a model and a rate that do not depend on time");
  if (const std::optional<Vector> start =
          problem.times.empty() ? start_within_model(model, problem.start, options.bounds) : std::nullopt) {
    DensityProblem moved = problem;
    moved.start = *start;
    return refine_density(plan_for(model, higher, moved, options, wanted, fields), model, moved, options, observer);
  }
  const auto solve = [&](const DensityProblem& part, const GridOptions& own, const std::optional<Lap>& lap) {
    const Retimed later(model, lap ? lap->from : 0, Retimed::Clock::runs);
    const bool goes_on = lap && lap->start;
    if (higher.order <= 2 && own.cells.empty() && !goes_on) {
      if (std::optional<DensitySolution> solution = follow_packet(model, part, own, lap, observer))
        return std::move(*solution);
    }
    const DriftDiffusion& equation = goes_on ? later : model;
    DensityPlan plan = plan_for(equation, higher, part, own, wanted, fields);
    plan.lap = lap;
    return refine_density(std::move(plan), equation, part, own, observer);
  };
  if (!model.depends_on_time() || higher.order > 2 || wanted != Wanted::all)
    return solve(problem, options, std::nullopt);
  return relayed(model, problem, options, Ends::anywhere, solve);
}

}  // namespace sgdcast
