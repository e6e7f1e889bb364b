#include "markov/passage.hpp"

#include <utility>

#include "core/schedule.hpp"
#include "fokker_planck/fitted.hpp"
#include "fokker_planck/solve.hpp"
#include "fokker_planck/time_probe.hpp"
#include "grid/first_grid.hpp"
#include "grid/start.hpp"

namespace sgdcast {
namespace {

// A start is interpolated by cubics, unless they would reach across the corner that the target's edge makes.
Vector start_masses(const Grid& grid, const DensityProblem& problem, View inside) {
  Vector masses = gaussian_masses(grid, problem.start, problem.covariance, 4);
  for (size_t node = 0; node < masses.size(); ++node) {
    if (inside[node] != 0 && masses[node] != 0) return gaussian_masses(grid, problem.start, problem.covariance, 2);
  }
  return masses;
}

// A node that all but touches the target would set the pace of the time steps. Holding its mass for a moment longer
// changes no path, and delays it by a small share of the scheme's own error.
JumpChain with_pace_limited(JumpChain chain, double tolerance) {
  double usual = 0;
  for (size_t i = 0; i < chain.size(); ++i) usual = std::max(usual, chain.outflow[i] - chain.arrive[i]);
  const double fastest = usual * std::max(8.0, 0.25 / std::sqrt(tolerance));
  for (size_t i = 0; i < chain.size() && usual > 0; ++i) {
    if (chain.outflow[i] <= fastest) continue;
    const double factor = fastest / chain.outflow[i];
    scale(Span(chain.rates).subspan(chain.starts[i], chain.starts[i + 1] - chain.starts[i]), factor);
    for (Vector* rates : {&chain.arrive, &chain.lost, &chain.outflow}) (*rates)[i] *= factor;
  }
  return chain;
}

bool has_settled(const DriftDiffusion& model, const Grid& grid, double time) {
  constexpr double just_after = 1.001;
  constexpr double slight = 1e-9;
  constexpr double far_future = 1e6;
  if (!model.breakpoints(time, 100 * time).empty()) return false;
  const auto is_steady = [](Extremes each) { return each.change <= slight * std::max(-each.low, each.high); };
  const Enclosure rest = model.enclose(grid.box(), just_after * time, far_future * time);
  return std::ranges::all_of(rest.drift, is_steady) && std::ranges::all_of(rest.diffusion, is_steady);
}

// Even cuts, and more of them wherever the coefficients move too fast for those. All shrink with the cells.
Vector slab_cuts(const DriftDiffusion& model, const Grid& grid, double from, double to) {
  const double slabs = grid.dimension() == 1 ? grid.fineness() / 8 + 4 : grid.fineness() / 2;
  TimeProbe probe(model, grid, to);
  Vector cuts;
  for (const Piece piece : pieces(from, to, model.breakpoints(from, to))) {
    const std::vector<Piece> parts = probe.resolved_parts(piece);
    const double fewest = parts.size() == 1 ? 1 : slabs / (grid.dimension() == 1 ? 4 : 8);
    for (const Piece part : parts) {
      const size_t count = ceil_size(std::max(fewest, slabs * (part.to - part.from) / (to - from) - 1e-9));
      for (size_t k = 0; k < count; ++k) cuts.push_back(part.from + (part.to - part.from) * k / count);
    }
  }
  return cuts;
}

PassageLaw pass(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                TimeIntegrator integrator, const Grid& grid, double tolerance, Effort& effort) {
  GridCoefficients coefficients(model, grid, effort);
  Vector inside(grid.size());
  target(grid.points(), inside);
  Vector masses = start_masses(grid, problem, inside);
  double arrived = 0;
  for (size_t node = 0; node < masses.size(); ++node) arrived += inside[node] != 0 ? std::exchange(masses[node], 0) : 0;
  PassageTracker tracker(grid, problem.times, tolerance, false, arrived, effort);
  tracker.use(integrator);
  const auto chain_at = [&](double time) {
    coefficients.set_time(time);
    JumpChain chain = fitted_chain(coefficients, target, effort);
    return grid.dimension() > 1 ? with_pace_limited(std::move(chain), tolerance) : chain;
  };
  if (!model.depends_on_time()) {
    const JumpChain chain = chain_at(0);
    return max_abs(chain.arrive) > 0 ? tracker.finish(chain, std::move(masses)) : PassageLaw{.sees_target = false};
  }

  // The coefficients are frozen over slabs of time, which shrink with the cells; that too is second order. A slab of
  // next to no length at each output time gives the density there its own coefficients.
  for (double end = std::max(problem.times.back(), 1e-9), last = 1000 * end; end < last; end *= 2) {
    const Vector cuts = merge_times(slab_cuts(model, grid, tracker.time(), end), problem.times);
    for (const Piece piece : pieces(tracker.time(), end, cuts)) {
      if (tracker.has_drained(masses)) return tracker.close(masses);
      const bool is_output = std::ranges::binary_search(problem.times, piece.to);
      tracker.follow(chain_at((piece.from + piece.to) / 2), masses,
                     is_output ? piece.to - 1e-6 * (piece.to - piece.from) : piece.to);
      if (is_output) tracker.follow(chain_at(piece.inside(piece.to)), masses, piece.to);
    }
    if (has_settled(model, grid, end)) return tracker.finish(chain_at(2 * end), std::move(masses));
  }
  return tracker.close(masses);
}

}  // namespace

PassageSolution diffusion_passage(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                                  const GridOptions& options, const Observer& observer) {
  check_grid_problem(model.dimension(), problem, options);
  const auto solve = [&](const Grid& grid, double tolerance, Effort& effort) {
    return pass(model, problem, target, options.integrator, grid, tolerance, effort);
  };
  return refine_passage({solve}, model, problem, target, options, observer);
}

}  // namespace sgdcast
