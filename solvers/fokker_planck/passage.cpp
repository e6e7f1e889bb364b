// Chooses how a diffusion's passage is refined.
#include "fokker_planck/fitted.hpp"
#include "fokker_planck/grid_passage.hpp"
#include "fokker_planck/solve.hpp"
#include "grid/first_grid.hpp"
#include "grid/line.hpp"
#include "markov/crowding.hpp"
#include "markov/passage_grid.hpp"

namespace sgdcast {
namespace {

struct Choice {
  Stencils stencils = Stencils::fitted;
  bool crowds = false;
};

// Beyond a line, cells are too dear for a scheme of second order, or to be spread evenly. These are tried before it.
// Only the fitted rates suit coefficients that jump, and a small chance. An escape shows on a rough grid as an
// exponential law, far slower than free diffusion. It needs the barrier's true height, and depends on places where few
// paths go.
std::vector<Choice> choices_for(const GridPassage& passage, bool may_tilt, const GridOptions& options,
                                const Observer& observer) try {
  constexpr double exponential = 0.14;  // The first quantile over the mean is 0.105 for that law.
  constexpr double slow = 10;
  constexpr double rare = 0.01;
  constexpr double rarest = 1e14;  // In windows. Beyond it only rates that are never negative keep the digits.
  const auto& [model, problem, target, splitting] = passage;
  if (model.dimension() == 1 || target.motion || !options.cells.empty() || problem.times.empty()) return {};
  const std::optional<PassageGrid> first =
      first_passage_grid(model, problem, target, splitting.targets, options, {true, true});
  if (!first) return {};
  Effort effort(refining_effort / 30, observer);
  const auto [law, has_jumps] = passage.sketch(first->grid, rare, effort);
  double free_time = 0;
  for (size_t i = 0; i < problem.start.size(); ++i) {
    const double diffusion = Line{model, i, problem.start, 0}.at(Vector{problem.start[i]}).second[0];
    if (diffusion > 0) free_time += square(first->goal[i] - problem.start[i]) / diffusion;
  }
  const bool is_escape = !(law.mean_time < std::max(law.quantiles[0] / exponential, slow * free_time));
  if (std::ranges::any_of(law.splitting, [](double chance) { return chance > 0 && chance < rare; })) return {};
  if (law.mean_time > rarest * problem.times.back()) return {};
  std::vector<Choice> choices;
  if (!is_escape) choices.push_back({has_jumps ? Stencils::fitted : Stencils::differences, true});
  if (may_tilt && !has_jumps) choices.push_back({Stencils::tilted, false});
  if (may_tilt && !has_jumps && is_escape && model.dimension() == 3) choices.push_back({Stencils::tilted, true});
  return choices;
} catch (const SolverError&) {
  return {};
}

}  // namespace

PassageSolution diffusion_passage(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                                  const GridOptions& options, const Observer& observer, const Splitting& splitting) {
  check_grid_problem(model.dimension(), problem, options);
  const GridPassage passage{model, problem, target, splitting};
  const auto solver = [&](Stencils stencils) {
    return [&, stencils](const Grid& grid, double tolerance, Effort& effort) {
      return passage.law(grid, stencils, tolerance, options.integrator, effort);
    };
  };
  const bool has_inertia = has_quiet_axis(model, problem.start, problem.times.empty() ? 0 : problem.times.back());
  const size_t d = model.dimension();
  const auto refined = [&](Choice choice, double share) {
    const auto [stencils, crowds] = choice;
    const bool takes_differences = stencils != Stencils::fitted;
    PassageScheme scheme{
        .solve = solver(stencils),
        .order = has_inertia || takes_differences ? 4.0 : 2.0,
        // At a moving or an inertial edge the last digits come slowly, and are not worth the whole limit.
        .effort = refining_effort * (has_inertia || target.motion ? 0.25 : share),
        .feels_corners = !has_inertia};
    if (d == 3) scheme.most_cells = takes_differences ? 290'000 : 400'000;  // About 300 MB.
    if ((d == 3 || takes_differences) && !has_inertia) scheme.solve_roughly = solver(Stencils::rough);
    if (crowds && !has_inertia && !splitting.fields) {
      scheme.crowded = [&](const Grid& grid, Effort& effort) {
        const auto chain_on = [&](const Grid& rough) { return passage.beginning(rough, options.tolerance, effort); };
        const bool may_cut = options.bounds.empty() && !model.depends_on_time() && splitting.targets.size() < 2;
        return crowded_to_paths(grid, chain_on, may_cut ? options.tolerance / 100 : 0, effort);
      };
    }
    return refine_passage(scheme, model, problem, target, splitting, options, observer);
  };
  // Under steady coefficients in a plane the fitted rates are affordable, so the other choices get a short try.
  // Otherwise they get all that those need, which then serve only for want of any answer.
  constexpr std::array<double, max_grid_dimension> shares{1.0 / 8, 1, 2.5};
  const bool is_cheap = d == 2 && !model.depends_on_time();
  const bool is_plain = !has_inertia && !splitting.fields;
  std::vector<Choice> choices;
  if (d == 3 || is_plain) choices = choices_for(passage, is_plain && !model.depends_on_time(), options, observer);
  choices.emplace_back();
  std::optional<PassageSolution> best;
  for (const Choice& choice : choices) {
    const bool is_last = &choice == &choices.back();
    if (best && best->summary.error <= std::max(is_last && !is_cheap ? Policy::useless : 0, options.tolerance)) break;
    try {
      PassageSolution next = refined(choice, is_cheap && !is_last ? 0.5 : shares[d - 1]);
      if (!best || next.summary.error < best->summary.error) best = std::move(next);
    } catch (const SolverError&) {
      if (!best && is_last) throw;
    }
  }
  return std::move(best.value());
}

}  // namespace sgdcast
