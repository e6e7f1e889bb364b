#include "phase/solve.hpp"

#include "fokker_planck/solve.hpp"
#include "grid/first_grid.hpp"
#include "markov/exact_chain.hpp"
#include "phase/kramers_steps.hpp"
#include "phase/space.hpp"
#include "phase/walk.hpp"
#include "refine/stages.hpp"
#include "spectrum/solve.hpp"

namespace sgdcast {
namespace {

constexpr double smooth_order = 4;
constexpr double built_up = 3;      // The time times the friction, by which the step has its full size.
constexpr double edge_order = 2.5;  // With a target.

// Checks the problem, and holds what all its grids share.
struct Phases {
  HeavyBall ball;
  const DensityProblem& problem;
  const Condition& target;
  PhaseSpace space;
  Kramers kramers;
  std::optional<BallHistory> history;

  Phases(HeavyBall own, const DensityProblem& asked, const Condition& goal, const GridOptions& options, double last)
      : ball(own), problem(asked), target(goal), space(own, asked, goal, options.tolerance), kramers(own) {
    ball.chain != nullptr ? check_chain_problem(*ball.chain, problem, options)
                          : check_grid_problem(1, problem, options);
    if (ball.chain != nullptr) history.emplace(ball, last);
  }

  bool is_spiky() const { return ball.chain != nullptr && ball.chain->is_discrete(); }

  PhaseWalk walk(const Grid& grid, Effort& effort) const { return {ball, *history, problem, target, grid, effort}; }

  Vector start(const Grid& grid, size_t width) const {
    const DensityProblem wide = with_step(problem);
    return gaussian_masses(grid, wide.start, wide.covariance, width);
  }
};

// Fills the weight's frames. `phase` sees the states in between, and with `fields` it keeps the frames too.
void solve_density(const Phases& phases, TimeIntegrator integrator, bool fields, double tolerance, Frames& phase,
                   Frames& frames, Effort& effort) {
  const Grid& grid = phase.grid();
  const View times = phases.problem.times;
  const auto record = [&](View masses) {
    frames.record(marginal(grid, masses, 0));
    if (fields) phase.record(masses);
  };
  if (phases.ball.chain != nullptr) {
    PhaseWalk walk = phases.walk(grid, effort);
    if (times.empty()) return record(stationary_masses(walk.build(1, false), grid, phases.start(grid, 2), effort));
    frames.time_error += walk_through(walk, times, tolerance, effort, record, [&](double /*updates*/, View masses) {
      frames.watch(marginal(grid, masses, 0));
    });
    return;
  }
  FluxOperator op(phases.kramers, {}, grid, Flux::upwind, effort);
  op.set_time(0);
  frames.has_kinks = op.has_jumps();
  if (times.empty()) return record(stationary_masses(op.fitted(), grid, phases.start(grid, 2), effort));
  const Vector start = phases.start(grid, 6);
  frames.time_error += carry_kramers(op, phases.kramers, phases.problem, start, integrator, tolerance, phase, record);
  for (size_t side = 0; side < 2; ++side) frames.spill(0, side, phase.edge_share(0, side));
}

DensitySolution stage_density(HeavyBall ball, const DensityProblem& problem, const GridOptions& options, Wanted wanted,
                              bool fields, const Observer& observer) {
  const Condition no_target;
  Phases phases(ball, problem, no_target, options, problem.times.empty() ? 1 : problem.times.back() + 1);
  const auto solve = [&](Frames& frames, double tolerance, Effort& effort) {
    const auto phase = std::make_shared<Frames>(phases.space.around(frames.grid()), with_step(problem), options, 0);
    solve_density(phases, options.integrator, fields, tolerance, *phase, frames, effort);
    if (fields) frames.phase = phase;
  };
  const Overdamped guide(ball, !problem.times.empty() && problem.times.back() * ball.friction(0) < built_up);
  return refine_density({.schemes = {{solve, phases.is_spiky() ? 0 : smooth_order}},
                         .wanted = wanted,
                         .diffusion = ball.chain == nullptr ? &guide : nullptr,
                         .of_chain = ball.chain != nullptr ? &guide : nullptr,
                         .is_spiky = phases.is_spiky(),
                         .has_momentum = true},
                        guide, problem, options, observer);
}

// The starts with a step of zero. Kramers' equation is singular there on the target's edge.
PassageFields at_rest(const PassageFields& all, const Grid& weights, const Condition& target, bool is_chain) {
  const size_t steps = all.grid.axes[1].cells;
  const Vector x = all.grid.axes[0].nodes();
  PassageFields fields{{{all.grid.axes[0]}}, Matrix(all.committors.rows, x.size())};
  for (size_t i = 0, node = steps / 2; i < x.size(); ++i, node += steps) {
    for (size_t k = 0; k < all.committors.rows; ++k) fields.committors(k, i) = all.committors(k, node);
    fields.time.push_back(all.time[node]);
    fields.miss.push_back(all.miss[node]);
    const double cell = weights.axes[0].width(x[i]);
    std::array<double, 3> inside{};
    target(Vector{x[i] - cell, x[i], x[i] + cell}, inside);
    fields.is_rough.push_back(!is_chain && max_abs(inside) > 0 ? 1 : 0);
  }
  return fields;
}

}  // namespace

DensitySolution momentum_density(HeavyBall ball, const DensityProblem& problem, const GridOptions& options,
                                 Wanted wanted, bool fields, const Observer& observer) {
  if (problem.times.empty() || !options.cells.empty() || !options.bounds.empty())
    return stage_density(ball, problem, options, wanted, fields, observer);
  std::vector<DensitySolution> stages;
  DensityProblem stage = problem;
  for (const Vector& times : stages_of(Overdamped(ball, true), problem)) {
    stage.times = times;
    stages.push_back(stage_density(ball, stage, options, wanted, fields, observer));
  }
  return joined(std::move(stages), problem, options);
}

PassageSolution momentum_passage(HeavyBall ball, const DensityProblem& problem, const Condition& target,
                                 const Splitting& splitting, const GridOptions& options, const Observer& observer) {
  Phases phases(ball, problem, target, options, last_update);
  const Condition wide = with_step(target);
  const auto solve = [&](const Grid& weights, double tolerance, Effort& effort) {
    const Grid grid = phases.space.around(weights);
    PassageLaw law;
    if (ball.chain != nullptr) {
      PhaseWalk walk = phases.walk(grid, effort);
      law = walk_to_target(walk, problem.times, wide, splitting, tolerance, effort);
    } else {
      law = diffusion_passage_on(grid, phases.kramers, with_step(problem), wide, splitting, options, effort);
    }
    if (law.fields) *law.fields = at_rest(*law.fields, weights, target, ball.chain != nullptr);
    return law;
  };
  return refine_passage({.solve = solve,
                         .order = phases.is_spiky() ? 0 : edge_order,
                         .discrete = ball.chain != nullptr,
                         .effort = refining_effort / 2,
                         .has_momentum = true,
                         .meets_thin_targets = !phases.is_spiky()},
                        Overdamped(ball), problem, target, splitting, options, observer);
}

SpectrumSolution momentum_spectrum(HeavyBall ball, const SpectrumProblem& problem, const GridOptions& options,
                                   const Observer& observer) {
  Phases phases(ball, problem.around, problem.target, options, 1);
  const auto build = [&](const Grid& weights, Effort& effort) {
    const Grid grid = phases.space.around(weights);
    return ball.chain != nullptr
               ? GridOperator{grid, phases.walk(grid, effort).build(1, false)}
               : diffusion_operator(phases.kramers, with_step(problem.target), grid, true, options.tolerance, effort);
  };
  const double order = phases.is_spiky() ? 0 : problem.target ? edge_order : smooth_order;
  const bool discrete = ball.chain != nullptr;
  return refine_spectrum({{build, order, discrete, phases.is_spiky(), true}},
                         first_spectrum_grid(Overdamped(ball), problem, options, discrete, true).grid, problem, options,
                         observer);
}

}  // namespace sgdcast
