#include <fmt/format.h>

#include "grid/convergence.hpp"
#include "grid/refine_density.hpp"
#include "markov/passage_grid.hpp"
#include "markov/passage_sequence.hpp"

namespace sgdcast {
namespace {

class Refiner {
 public:
  Refiner(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
          const GridOptions& options, const Observer& observer)
      : scheme_(scheme),
        model_(model),
        problem_(problem),
        options_(options),
        observer_(observer),
        effort_(!options.cells.empty()                       ? fixed_grid_effort
                : model.dimension() == 1 && !scheme.discrete ? refining_effort / 8
                                                             : refining_effort,
                observer) {}

  SolvedPassage run(const Grid& first, View goal) {
    const bool sees_features = first.dimension() == 1 && !scheme_.discrete && options_.cells.empty();
    if (!options_.walls.empty()) return converge(sees_features ? fine_line(first) : first, options_.tolerance, true);
    // The bounds are judged on a grid that is only roughly converged: its error cancels in the comparison.
    SolvedPassage rough = converge(first, std::max(options_.tolerance, 0.05), false);
    if (options_.bounds.empty()) {
      settle_bounds(rough);
    } else {
      is_truncated_ = widening_matters(rough, rough.grid).value_or(false);
    }
    if (!options_.cells.empty()) return converge(with_given_cells(rough.grid), options_.tolerance, true);
    const Grid coarse = rough.grid.refined(1 / refinement);
    try {
      if (sees_features) return converge(fine_line(coarse), options_.tolerance, true);
      return converge(options_.bounds.empty() && !is_truncated_ ? trimmed(coarse, problem_.start, goal) : coarse,
                      options_.tolerance, true);
    } catch (const OutOfEffort&) {
      return rough;
    }
  }

  bool is_truncated() const { return is_truncated_; }

 private:
  SolvedPassage solve(const Grid& grid, Effort& effort) const {
    if (grid.size() > max_grid_cells) throw OutOfEffort();
    PassageLaw law = scheme_.solve(grid, options_.tolerance, effort);
    if (loss_ == Loss::endless) law.mean_time = inf;
    if (law.miss < options_.tolerance * (loss_ == Loss::forgiven ? 1 : loss_ == Loss::doubted ? 0.1 : 0)) {
      law.mean_time = law.arriving_mean;
      law.hit_probability = 1;
    }
    return {grid, std::move(law)};
  }

  // A mean time feels even a slight feature of the drift, and cells are cheap on a line.
  Grid fine_line(const Grid& grid) const {
    return seeing_features(grid.refined(std::max(1.0, 150.0 / grid.size())), model_, problem_);
  }

  Grid with_given_cells(Grid grid) const {
    for (size_t i = 0; i < grid.dimension(); ++i) grid.axes[i].cells = options_.cells[i];
    return grid;
  }

  // Only the final answer is extrapolated: a rough one is compared with single solves.
  SolvedPassage converge(const Grid& first, double tolerance, bool is_final) {
    const bool fixed = !options_.cells.empty();
    const int last = !fixed ? 100 : tolerance > options_.tolerance ? -2 : 0;
    PassageSequence laws(scheme_, options_.tolerance / (scheme_.discrete ? 10 : 5));
    const auto answer = [&]() -> const SolvedPassage& { return is_final ? laws.best() : laws.plain(); };
    double cost = 0;
    for (int level = fixed ? -2 : 0, failures = 0; level <= last; ++level) {
      const double before = effort_.spent();
      try {
        if (!fixed && !laws.empty() && cost * std::pow(refinement, first.dimension() + 1) > effort_.left()) break;
        laws.add(solve(first.refined(std::pow(refinement, level)), effort_));
      } catch (const SolverError&) {
        if (fixed ? level == last : ++failures > (laws.empty() ? 3 : 1)) {
          if (!laws.empty() && !fixed) break;
          throw;
        }
        continue;
      }
      cost = effort_.spent() - before;
      const Vector& changes = laws.changes();
      const bool is_rough_enough = !is_final && !changes.empty() && (changes.back() < tolerance || cost > 2e8);
      if (!fixed && (answer().error <= tolerance || is_rough_enough ||
                     (has_stalled(changes) && answer().grid.size() > 3000 * (scheme_.discrete ? 10 : 1))))
        break;
    }
    return answer();
  }

  // Guessed bounds are generous, and spare cells are dear. Each side is cut back towards the start and the goal for as
  // long as that changes next to nothing.
  Grid trimmed(Grid grid, View start, View goal) {
    grid.quadrature_cells = grid.longest();
    Effort effort(refining_effort / 10, observer_);
    try {
      const PassageLaw whole = solve(grid, effort).law;
      for (size_t k = 0; k < 2 * grid.dimension(); ++k) {
        const size_t side = k % 2;
        for (double share = 0.5; share > 0.2;) {
          Grid narrower = grid;
          Axis& axis = narrower.axes[k / 2];
          const auto [low, high] = std::minmax({axis.position(start[k / 2]), axis.position(goal[k / 2])});
          const double cut = std::floor(share * (side == 0 ? low : axis.cells - 1 - high));
          if (cut < 1 || axis.cells - cut < 7) break;
          axis.trim(side, static_cast<size_t>(cut));
          if (law_change(whole, solve(narrower, effort).law, scheme_.discrete) < options_.tolerance / 20) {
            grid = narrower;
          } else {
            share /= 2;
          }
        }
      }
    } catch (const SolverError&) {  // What has been cut so far stands.
      return grid;
    }
    return grid;
  }

  // Nothing if the wider problem cannot be solved, as when the model ends at the bounds.
  std::optional<bool> widening_matters(const SolvedPassage& solved, Grid grid, SolvedPassage* wider = nullptr) {
    if (grid.quadrature_cells == 0) grid.quadrature_cells = grid.longest();
    for (Axis& axis : grid.axes) {
      const double length = axis.scale > 0 ? (grid.dimension() == 1 ? 1.5 : 0.5)
                                           : (axis.high - axis.low) / (grid.dimension() == 1 ? 2 : 4);
      const size_t more = ceil_size(length / axis.step());
      // Towards a natural bound the answer may settle very slowly.
      axis.extend(0, axis.lean > 0 ? 5 * more : more);
      axis.extend(1, axis.lean < 0 ? 5 * more : more);
    }
    try {
      Effort effort(refining_effort / 4, observer_);
      SolvedPassage other = solve(grid, effort);
      const bool matters =
          law_change(solved.law, other.law, scheme_.discrete) > options_.tolerance / (wider != nullptr ? 2 : 1);
      if (wider != nullptr) *wider = std::move(other);
      return matters && solved.law.sees_target;
    } catch (const InputError&) {
      return false;
    } catch (const SolverError&) {
      return std::nullopt;
    }
  }

  // If the mean time keeps growing with reflecting bounds, paths wander off or are trapped at a wall, and the bounds
  // absorb them instead. A slight loss is then put down to the bounds, unless it outlasts their widening.
  void settle_bounds(SolvedPassage& solved) {
    const bool is_line = solved.grid.dimension() == 1;
    is_truncated_ = true;
    for (int round = 0, growths = 0; round < 30; ++round) {
      SolvedPassage wider;
      const std::optional<bool> matters = widening_matters(solved, solved.grid, &wider);
      if (!matters) return;
      const bool fades = wider.law.miss <= solved.law.miss / 2;
      const bool is_open = wider.law.hit_probability > 1.5 * solved.law.hit_probability ||
                           (loss_ == Loss::doubted && fades && solved.law.mean_time == inf);
      if (!*matters && !is_open) {
        is_truncated_ = false;
        if (loss_ == Loss::doubted) loss_ = fades ? Loss::forgiven : Loss::counted;
        return;
      }
      const double growth = wider.law.mean_time / solved.law.mean_time;
      growths = growth > 1.4 ? growths + 1 : 0;
      solved = std::move(wider);
      // Growth in proportion to the bounds may yet level off under a weak drift, and on a line that is cheap to see.
      if (!(growth > (is_line ? 1e30 : 100)) && growths < (is_line && !solved.grid.absorbs() ? 12 : 3)) continue;
      loss_ = solved.grid.absorbs() ? Loss::endless : Loss::doubted;
      growths = 0;
      for (Axis& axis : solved.grid.axes) {
        for (size_t side = 0; side < 2; ++side)
          axis.walls[side] = axis.is_final[side] ? axis.walls[side] : Wall::absorbing;
      }
      solved = solve(solved.grid, effort_);
    }
  }

  const PassageScheme& scheme_;
  const DriftDiffusion& model_;
  const DensityProblem& problem_;
  const GridOptions& options_;
  const Observer& observer_;
  Effort effort_;
  /// What it means when mass is lost at bounds that were guessed. `endless`: even the runs that arrive have no mean.
  enum class Loss { counted, doubted, forgiven, endless } loss_ = Loss::counted;
  bool is_truncated_ = false;
};

}  // namespace

Group passage_group(const PassageLaw& law, View times) {
  Group group;
  group.set_coordinate("t", "time", {times.begin(), times.end()});
  group.set_coordinate("level", "probability of having arrived", {quantile_levels.begin(), quantile_levels.end()});
  group.set({"survival", "probability of not having arrived", {"t"}, law.survival});
  group.set({"passage_density", "density of the passage time", {"t"}, law.density});
  group.set_scalar("mean_time", "mean passage time", law.mean_time);
  group.set_scalar("hit_probability", "probability of ever arriving", law.hit_probability);
  group.set({"quantile", "quantile of the passage time", {"level"}, {law.quantiles.begin(), law.quantiles.end()}});
  return group;
}

Result refine_passage(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
                      const Condition& target, const GridOptions& options, const Observer& observer) {
  const FlushSubnormals flush;
  if (problem.times.empty()) throw InputError("question.times", "a passage needs at least one output time");
  Refiner refiner(scheme, model, problem, options, observer);
  SolvedPassage solved{.law = {Vector(problem.times.size(), 1), Vector(problem.times.size())}, .error = 0};
  if (const auto first = first_passage_grid(model, problem, target, options, !scheme.discrete))
    solved = refiner.run(first->grid, first->goal);
  if (!solved.law.sees_target)
    throw InputError("question.target",
                     "the target is smaller than the cells of the finest grid; widen it, or tighten grid.bounds");

  const std::string& method = scheme.method;
  Result result{{passage_group(solved.law, problem.times)}};
  result.groups[0].name = method;
  result.groups[0].set_scalar("error_estimate", "estimated error of the grid and the time steps",
                              solved.error + solved.law.tail_error);
  std::vector<Warning>& warnings = result.warnings;
  if (solved.error > options.tolerance) warnings.push_back(under_resolved_warning(method, solved.error, options));
  if (refiner.is_truncated()) {
    warnings.push_back(
        {"domain_too_small",
         fmt::format(
             "The bounds change the passage times of {}; set wider grid.bounds, or grid.walls if they are real.",
             method)});
  }
  if (!solved.law.is_complete) {
    warnings.push_back({"not_converged", fmt::format("Under this schedule some paths of {} had not arrived when it "
                                                     "stopped, so hit_probability is a lower bound "
                                                     "and mean_time is given as inf; rely on survival.",
                                                     method)});
  } else if (solved.law.tail_error > options.tolerance) {
    warnings.push_back(
        {"not_converged", fmt::format("Under this schedule the mean_time of {} rests on an extrapolated "
                                      "tail, good to about {:.2g}; a later last time follows it further.",
                                      method, solved.law.tail_error)});
  } else if (solved.law.hit_probability < 1e-100) {
    warnings.push_back(
        {"unreachable",
         fmt::format(
             "By {}, the target cannot be reached from the start; raise the rate or the noise, or move the target.",
             method)});
  }
  return result;
}

}  // namespace sgdcast
