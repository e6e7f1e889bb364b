#include <fmt/core.h>

#include "grid/convergence.hpp"
#include "grid/refine_density.hpp"
#include "markov/passage.hpp"

namespace sgdcast {
namespace {

struct Solved {
  Grid grid;
  PassageLaw law;
  double error = inf;
};

double relative_change(double a, double b) {
  return a == b ? 0 : std::min(or_inf(std::abs(a - b) / std::min(std::abs(a), std::abs(b))), 10.0);
}

double change(const PassageLaw& a, const PassageLaw& b, bool discrete) {
  if (!a.sees_target || !b.sees_target) return inf;
  double worst = std::max(relative_change(a.mean_time, b.mean_time), std::abs(a.hit_probability - b.hit_probability));
  for (size_t j = 0; j < a.survival.size(); ++j) {
    worst = std::max(worst, std::abs(a.survival[j] - b.survival[j]));
    if (b.peak > 0) worst = std::max(worst, std::abs(a.density[j] - b.density[j]) / b.peak);
  }
  for (size_t k = 0; k < quantile_levels.size(); ++k) {  // Next to the hit probability a quantile is ill-conditioned.
    const bool matters = quantile_levels[k] < std::min(a.hit_probability, b.hit_probability) - 0.05;
    if (matters && (!discrete || std::abs(a.quantiles[k] - b.quantiles[k]) > 1))
      worst = std::max(worst, relative_change(a.quantiles[k], b.quantiles[k]) / 3);
  }
  return worst;
}

// Richardson's extrapolation from two grids of a second-order scheme. Positive quantities move by factors.
PassageLaw extrapolated(const PassageLaw& coarse, PassageLaw fine, double cell_ratio) {
  const double gain = 1 / (square(cell_ratio) - 1);
  const auto shifted = [&](double from, double to) { return to + gain * (to - from); };
  const auto scaled = [&](double from, double to) {
    return from > 0 && from < inf && to > 0 && to < inf ? to * std::pow(to / from, gain) : to;
  };
  fine.mean_time = scaled(coarse.mean_time, fine.mean_time);
  fine.hit_probability = fine.hit_probability < 0.5
                             ? scaled(coarse.hit_probability, fine.hit_probability)
                             : std::min(1.0, shifted(coarse.hit_probability, fine.hit_probability));
  for (size_t k = 0; k < quantile_levels.size(); ++k)
    fine.quantiles[k] = scaled(coarse.quantiles[k], fine.quantiles[k]);
  for (size_t j = 0; j < fine.survival.size(); ++j) {
    fine.survival[j] = std::min(std::max(shifted(coarse.survival[j], fine.survival[j]), 1 - fine.hit_probability),
                                j == 0 ? 1 : fine.survival[j - 1]);
    fine.density[j] = std::max(fine.density[j] / 2, shifted(coarse.density[j], fine.density[j]));
  }
  return fine;
}

// The laws on ever finer grids, and the best answer that they give.
class Sequence {
 public:
  Sequence(const PassageScheme& scheme, double time_error) : scheme_(scheme), time_error_(time_error) {}

  bool empty() const { return !plain_; }
  const Vector& changes() const { return changes_; }
  const Solved& plain() const { return *plain_; }
  const Solved& best() const { return sharp_ && sharp_->error < plain_->error ? *sharp_ : *plain_; }

  void add(Solved next) {
    if (plain_) changes_.push_back(change(plain_->law, next.law, scheme_.discrete));
    next.error = refinement_error(changes_, scheme_.order) + time_error_;
    if (!plain_ || scheme_.discrete || changes_.back() == inf) {
      sharp_.reset();
      sharp_changes_.clear();
    } else {
      const double ratio = std::pow(1.0 * next.grid.size() / plain_->grid.size(), 1.0 / next.grid.dimension());
      Solved sharp{next.grid, extrapolated(plain_->law, next.law, ratio)};
      if (sharp_) {  // What the time steps may account for is counted once, below.
        const double gap = change(sharp_->law, sharp.law, false);
        sharp_changes_.push_back(std::max(gap - time_error_, gap / 4));
      }
      sharp.error = refinement_error(sharp_changes_, scheme_.order) + 1.5 * time_error_;
      sharp_ = std::move(sharp);
    }
    plain_ = std::move(next);
  }

 private:
  const PassageScheme& scheme_;
  double time_error_;
  std::optional<Solved> plain_, sharp_;
  Vector changes_, sharp_changes_;
};

// Fine between the start and the target, and stretched to hold the paths beyond them.
Grid guessed_grid(const Box& paths, View start, View goal, const GridOptions& options) {
  Grid grid = first_grid(paths, options);
  double distance = 0;
  for (size_t i = 0; i < start.size(); ++i) distance += square(goal[i] - start[i]);
  for (size_t i = 0; i < start.size(); ++i) {
    const double centre = (start[i] + goal[i]) / 2;
    const double width = paths[i][1] - paths[i][0];
    const double scale =
        2 * std::max({std::abs(goal[i] - start[i]), std::min(width / 4, std::sqrt(distance)), 1e-3 * width});
    const size_t cells = grid.axes[i].cells;
    grid.axes[i] = Axis::stretched(std::min(paths[i][0], centre - 0.4 * scale),
                                   std::max(paths[i][1], centre + 0.4 * scale), centre, scale);
    grid.axes[i].cells = options.cells.empty()
                             ? std::max(cells, ceil_size(cells / 3.0 * (grid.axes[i].high - grid.axes[i].low)))
                             : cells;
  }
  return grid;
}

class Refiner {
 public:
  Refiner(const PassageScheme& scheme, const GridOptions& options, size_t dimension, const Observer& observer)
      : scheme_(scheme),
        options_(options),
        observer_(observer),
        effort_(!options.cells.empty()               ? fixed_grid_effort
                : dimension == 1 && !scheme.discrete ? refining_effort / 8
                                                     : refining_effort,
                observer) {}

  Solved run(const Grid& first, View start, View goal) {
    if (!options_.walls.empty()) return converge(first, options_.tolerance, true);
    // The bounds are judged on a grid that is only roughly converged: its error cancels in the comparison.
    Solved rough = converge(first, std::max(options_.tolerance, 0.05), false);
    if (options_.bounds.empty()) {
      settle_bounds(rough);
    } else {
      is_truncated_ = widening_matters(rough, rough.grid).value_or(false);
    }
    if (!options_.cells.empty()) return converge(with_given_cells(rough.grid), options_.tolerance, true);
    const Grid coarse = rough.grid.refined(1 / refinement);
    const bool trims = options_.bounds.empty() && (coarse.dimension() > 1 || scheme_.discrete) && !is_truncated_;
    return converge(trims ? trimmed(coarse, start, goal) : coarse, options_.tolerance, true);
  }

  bool is_truncated() const { return is_truncated_; }

 private:
  Solved solve(const Grid& grid, Effort& effort) const {
    if (grid.size() > max_grid_cells) throw OutOfEffort();
    return {grid, scheme_.solve(grid, options_.tolerance, effort)};
  }

  Grid with_given_cells(Grid grid) const {
    for (size_t i = 0; i < grid.dimension(); ++i) grid.axes[i].cells = options_.cells[i];

    return grid;
  }

  // Only the final answer is extrapolated: a rough one is compared with single solves.
  Solved converge(const Grid& first, double tolerance, bool is_final) {
    const bool fixed = !options_.cells.empty();
    const int last = !fixed ? 100 : tolerance > options_.tolerance ? -2 : 0;
    Sequence laws(scheme_, options_.tolerance / (scheme_.discrete ? 10 : 5));
    const auto answer = [&]() -> const Solved& { return is_final ? laws.best() : laws.plain(); };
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

  // Guessed bounds are generous, and spare cells are dear, but for a diffusion in one dimension. Each side is cut back
  // towards the start and the goal for as long as that changes next to nothing.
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
          if (cut < 1 || axis.cells - cut < 10) break;
          axis.trim(side, static_cast<size_t>(cut));
          if (change(whole, solve(narrower, effort).law, scheme_.discrete) < options_.tolerance / 20) {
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
  std::optional<bool> widening_matters(const Solved& solved, Grid grid, Solved* wider = nullptr) {
    if (grid.quadrature_cells == 0) grid.quadrature_cells = grid.longest();
    for (Axis& axis : grid.axes) {
      const double length = axis.scale > 0 ? (grid.dimension() == 1 ? 1.5 : 0.5)
                                           : (axis.high - axis.low) / (grid.dimension() == 1 ? 2 : 4);
      const size_t more = ceil_size(length / axis.step());
      axis.extend(0, more);
      axis.extend(1, more);
    }
    try {
      Effort effort(refining_effort / 4, observer_);
      Solved other = solve(grid, effort);
      const bool matters =
          change(solved.law, other.law, scheme_.discrete) > options_.tolerance / (wider != nullptr ? 2 : 1);
      if (wider != nullptr) *wider = std::move(other);
      return matters && solved.law.sees_target;
    } catch (const InputError&) {
      return false;
    } catch (const SolverError&) {
      return std::nullopt;
    }
  }

  // If the mean time keeps growing with the bounds, paths wander off: the bounds then absorb them instead.
  void settle_bounds(Solved& solved) {
    is_truncated_ = true;
    for (int round = 0, growths = 0; round < 30; ++round) {
      Solved wider;
      const std::optional<bool> matters = widening_matters(solved, solved.grid, &wider);
      if (!matters || !*matters) {
        is_truncated_ = !matters;
        return;
      }
      growths = wider.law.mean_time > 1.4 * solved.law.mean_time ? growths + 1 : 0;
      // Growth in proportion to the bounds may yet level off under a weak drift, and in one dimension it is cheap to
      // see.
      const bool escapes =
          wider.law.mean_time > 1e30 * solved.law.mean_time || growths == (solved.grid.dimension() == 1 ? 12 : 3);
      solved = std::move(wider);
      if (!escapes || solved.grid.axes[0].walls[0] == Wall::absorbing) continue;
      for (Axis& axis : solved.grid.axes) axis.walls = {Wall::absorbing, Wall::absorbing};
      solved = solve(solved.grid, effort_);
    }
  }

  const PassageScheme& scheme_;
  const GridOptions& options_;
  const Observer& observer_;
  Effort effort_;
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
  const Box box = options.bounds.empty() ? scout_paths(model, problem, problem.times.back()) : options.bounds;
  const Vector goal = scout_target(target, problem, box, options.bounds);
  Refiner refiner(scheme, options, model.dimension(), observer);
  const Solved solved =
      refiner.run(options.bounds.empty() ? guessed_grid(box, problem.start, goal, options) : first_grid(box, options),
                  problem.start, goal);
  if (!solved.law.sees_target)
    throw InputError("question.target",
                     "the target is smaller than the cells of the finest grid; widen it, or tighten grid.bounds");

  const std::string& method = scheme.method;
  Result result{{passage_group(solved.law, problem.times)}};
  result.groups[0].name = method;
  result.groups[0].set_scalar("error_estimate", "estimated error of the grid and the time steps", solved.error);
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
