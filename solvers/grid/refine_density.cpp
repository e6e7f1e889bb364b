#include "grid/refine_density.hpp"

#include <fmt/format.h>

#include "grid/convergence.hpp"
#include "grid/natural_bounds.hpp"

namespace sgdcast {
namespace {

constexpr double largest_frames = 5e8;  // Numbers over all frames of one grid: 4 GB on disk.
constexpr int widenings = 9;

using Sides = std::vector<std::pair<size_t, size_t>>;  // (axis, side)

// A tail x^-k has masses that fall as e^(-k u) on a stretched axis. Two stretches far out must agree on k.
std::optional<double> power_tail(const Frames& frames) {
  const Axis& axis = frames.grid().axes[0];
  const Vector masses = frames.masses(0);
  std::optional<double> heaviest;
  for (const double end : {axis.low, axis.high}) {
    if (axis.scale == 0 || std::abs(end) < 7) continue;
    const auto node = [&](double share) { return std::floor((share * end - axis.low) / axis.step()); };
    const auto slope = [&](double from, double to) {
      return std::log(masses[static_cast<size_t>(node(from))] / masses[static_cast<size_t>(node(to))]) /
             (std::abs(node(to) - node(from)) * axis.step());
    };
    const double far = slope(0.65, 0.8);
    if (far > 0 && far < 30 && std::abs(slope(0.5, 0.65) - far) < 0.01 * far)
      heaviest = std::min(far, heaviest.value_or(inf));
  }
  // An exponent within its own accuracy of a whole number is that number, whose moment does not exist.
  if (heaviest && std::abs(*heaviest - std::round(*heaviest)) < 0.003 * *heaviest) heaviest = std::round(*heaviest);
  return heaviest;
}

double moment_change(const FrameMoments& a, const FrameMoments& b, size_t highest) {
  const size_t d = a.mean.size();
  const auto deviation = [&](size_t i) { return std::sqrt(std::abs(b.covariance[i * (d + 1)])) + 1e-150; };
  double worst = 0;
  for (size_t i = 0; i < d && highest > 0; ++i) {
    worst = std::max(worst, std::abs(a.mean[i] - b.mean[i]) / deviation(i));
    for (size_t j = 0; j < d; ++j)
      worst =
          std::max(worst, std::abs(a.covariance[i * d + j] - b.covariance[i * d + j]) / (deviation(i) * deviation(j)));
  }
  for (size_t k = 3; k < std::min(highest, a.raw.size()); k += 2)
    worst = std::max(worst, std::abs(a.raw[k] / b.raw[k] - 1));
  return worst;
}

class Refiner {
 public:
  Refiner(const DensityPlan& plan, const DensityScheme& scheme, const DensityProblem& problem,
          const GridOptions& options, double effort, const Observer& observer)
      : plan_(plan),
        scheme_(scheme),
        problem_(problem),
        options_(options),
        observer_(observer),
        effort_(options.cells.empty() ? effort : fixed_grid_effort, observer),
        moments_(plan.knows_moments                                   ? 0
                 : problem.times.empty() && problem.start.size() == 1 ? highest_moment
                                                                      : 2) {}

  DensityAnswer run(Grid grid) {
    if (!options_.bounds.empty()) {
      Ladder ladder = ladder_from(grid);
      DensityAnswer answer = converge(ladder, options_.tolerance);
      is_truncated_ = options_.walls.empty() && wider_bounds_matter(answer);
      return answer;
    }
    // The bounds are settled first, on grids that are just fine enough to show the tails.
    const Grid core = grid;
    std::optional<DensityAnswer> best;
    double tolerance = std::max(options_.tolerance, 3e-3);
    Ladder ladder = ladder_from(grid);
    for (int round = 0;;) {
      try {
        may_widen_ = round < widenings;
        DensityAnswer next = converge(ladder, tolerance);
        if (best && is_spent_ && next.error > best->error + 0.1) return *best;
        best = std::move(next);
      } catch (const SolverError&) {
        if (best) return *best;
        throw;
      }
      const Sides sides = crowded_sides(*best);
      is_truncated_ = !sides.empty();
      if (options_.cells.empty()) grid = best->frames.grid().refined(1 / square(refinement));
      if (sides.empty() || round == widenings) {
        const bool is_final = tolerance == options_.tolerance || !options_.cells.empty() || best->error > tolerance;
        if (best->error <= options_.tolerance || is_final) return *best;
        tolerance = options_.tolerance;
        if (best->frames.time_error < tolerance / 4) continue;  // The grids so far still count.
      } else {
        widen(grid, core, sides, round++);
      }
      ladder = ladder_from(grid);
    }
  }

  bool is_truncated() const { return is_truncated_; }
  double spent() const { return effort_.spent(); }

 private:
  // Ever finer grids within the same bounds.
  struct Ladder {
    Grid first;
    int level = 0;  ///< Of the next grid.
    std::optional<DensityAnswer> best;
    Vector changes;
    double cost = 0;  ///< Of the last grid.
  };

  Ladder ladder_from(const Grid& grid) const { return {grid, options_.cells.empty() ? 0 : -2}; }

  DensityAnswer solve(const Grid& grid, double tolerance, Effort& effort) const {
    const double numbers = grid.size() * std::max<double>(1, problem_.times.size());
    if (grid.size() > max_grid_cells || numbers > largest_frames) throw OutOfEffort();
    effort.spend(numbers * 100 * grid.dimension());
    DensityAnswer answer{Frames(grid, problem_, options_, moments_)};
    scheme_.solve(answer.frames, tolerance / 8, effort);
    const size_t regions = problem_.regions.size();
    answer.region_mass.resize(answer.frames.count() * regions);
    for (size_t r = 0; r < regions; ++r) {
      const Vector weights = region_weights(grid, problem_.regions[r]);
      for (size_t frame = 0; frame < answer.frames.count(); ++frame) {
        answer.region_mass[frame * regions + r] = std::clamp(dot(weights, answer.frames.masses(frame)), 0.0, 1.0);
      }
      if (problem_.times.empty() || problem_.times[0] > 0 || max_abs(problem_.covariance) > 0) continue;
      problem_.regions[r](problem_.start, {&answer.region_mass[r], 1});
      answer.region_mass[r] = answer.region_mass[r] != 0 ? 1 : 0;
    }
    return answer;
  }

  double change(const DensityAnswer& coarse, const DensityAnswer& fine) const {
    double worst = 0;
    for (size_t frame = starts_singular(problem_) ? 1 : 0; frame < fine.frames.count(); ++frame) {
      const Vector sampled = resample(fine.frames.grid(), fine.frames.masses(frame), coarse.frames.grid());
      worst = std::max(worst, distance_l1(sampled, coarse.frames.masses(frame)));
    }
    for (size_t k = 0; k < fine.region_mass.size(); ++k)
      worst = std::max(worst, std::abs(fine.region_mass[k] - coarse.region_mass[k]));
    return worst;
  }

  DensityAnswer converge(Ladder& ladder, double tolerance) {
    const bool fixed = !options_.cells.empty();
    std::optional<DensityAnswer>& best = ladder.best;
    Vector& changes = ladder.changes;
    double& cost = ladder.cost;
    double ripple_before = 0;
    for (int failures = 0; !fixed || ladder.level <= 0;) {
      const int level = ladder.level++;
      const Grid grid = ladder.first.refined(std::pow(refinement, level));
      const double before = effort_.spent();
      try {
        if (!fixed && best && cost * std::pow(refinement, grid.dimension() + 1) > effort_.left()) throw OutOfEffort();
        DensityAnswer answer = solve(grid, fixed ? options_.tolerance : tolerance, effort_);
        if (best) changes.push_back(change(*best, answer));
        const double order = answer.frames.has_kinks ? std::min(scheme_.order, 2.0) : scheme_.order;
        answer.error = std::min(2.0, refinement_error(changes, order) + answer.frames.time_error);
        // Finer cells then only add rounding, which high derivatives amplify.
        const bool is_past_best = best && !fixed &&
                                  ((best->error <= tolerance && answer.error > best->error) ||
                                   answer.frames.time_error > best->error + tolerance);
        if (is_past_best) break;
        ripple_before = best ? best->frames.ripple() : 0;
        best = std::move(answer);
      } catch (const OutOfEffort&) {
        is_spent_ = true;
        if (best && !fixed) break;
        throw;
      } catch (const SolverError&) {  // A coarse grid may be unstable where a finer one is not.
        if (fixed ? level == 0 : ++failures > 8) throw;
        changes.clear();
        continue;
      }
      cost = effort_.spent() - before;
      // Changes of order one may yet fall, once the cells are finer than the density.
      const bool is_stuck =
          has_stalled(changes) && (changes.back() < 1e-10 || (changes.back() < 0.3 && grid.size() > 3000));
      // Negative values that no longer change with the grid belong to the equation.
      const double ripple = best->frames.ripple();
      const bool is_smooth = ripple <= tolerance / 12 || std::abs(ripple - ripple_before) < 0.3 * ripple;
      if (!fixed && (is_stuck || (best->error <= tolerance && is_smooth))) break;
      // Finer cells would be wasted within bounds that are plainly too tight.
      if (!fixed && may_widen_ && cost > 1e8 && ripple < 1e-3 && !crowded_sides(*best).empty()) break;
    }
    return *best;
  }

  Sides crowded_sides(DensityAnswer& answer) {
    const Frames& frames = answer.frames;
    if (moments_ == highest_moment || tail_exponent_)
      tail_exponent_ = power_tail(frames).value_or(tail_exponent_.value_or(inf));
    if (tail_exponent_ == inf) tail_exponent_.reset();
    answer.tail_exponent = tail_exponent_;
    Sides sides;
    for (size_t axis = 0; axis < frames.grid().dimension(); ++axis) {
      for (size_t side = 0; side < 2; ++side) {
        if (frames.grid().axes[axis].is_final[side]) continue;
        double share = frames.edge_share(axis, side);
        if (tail_exponent_) {  // Judge by what the power law leaves of the highest moment that exists.
          const Axis& a = frames.grid().axes[0];
          const double margin = *tail_exponent_ - std::min<double>(highest_moment, std::ceil(*tail_exponent_) - 1);
          share = std::min(share, 3 * std::exp(-margin * std::abs(side == 0 ? a.low : a.high)));
        }
        if (share > std::max(options_.tolerance / 10, frames.negative_mass())) sides.emplace_back(axis, side);
      }
    }
    return sides;
  }

  // Twice by a third, which serves Gaussian tails; then by factors, on a stretched axis.
  void widen(Grid& grid, const Grid& core, const Sides& sides, int round) const {
    for (const auto& [index, side] : sides) {
      Axis& axis = grid.axes[index];
      if (round >= 2 && plan_.may_stretch && axis.scale == 0) {
        const Axis& original = core.axes[index];
        const double width = axis.step();
        const auto is_final = axis.is_final;
        axis = Axis::stretched(axis.low, axis.high, (original.low + original.high) / 2,
                               (original.high - original.low) / 2);
        axis.is_final = is_final;
        axis.cells = ceil_size((axis.high - axis.low) * axis.scale / width);
      }
      const double length = axis.scale == 0 ? (axis.high - axis.low) * (round < 2 ? 0.2 : 0.5)
                                            : std::min(round - 0.5, grid.dimension() == 1 ? 6.0 : 2.0);
      axis.extend(side, ceil_size(length / axis.step()));
      if (!options_.cells.empty()) axis.cells = options_.cells[index];
    }
  }

  bool wider_bounds_matter(DensityAnswer& answer) {
    const Sides sides = crowded_sides(answer);
    if (sides.empty()) return false;
    const Frames& frames = answer.frames;
    Grid wider = frames.grid();
    std::array<size_t, max_grid_dimension> offsets{};
    for (const auto& [axis, side] : sides) {
      const size_t more = frames.grid().axes[axis].cells / (wider.dimension() == 1 ? 2 : 5);
      wider.axes[axis].extend(side, more);
      if (side == 0) offsets[axis] = more;
    }
    try {
      Effort effort(4 * effort_.spent() + 1e9, observer_);
      const Frames other = solve(wider, options_.tolerance, effort).frames;
      for (size_t frame = starts_singular(problem_) ? 1 : 0; frame < frames.count(); ++frame) {
        Vector gap = other.masses(frame);
        const Vector own = frames.masses(frame);
        for (size_t node = 0; node < own.size(); ++node) {
          size_t same = 0;
          for (size_t axis = 0; axis < wider.dimension(); ++axis)
            same += (frames.grid().index(node, axis) + offsets[axis]) * wider.stride(axis);
          gap[same] -= own[node];
        }
        if (std::max(sum_abs(gap), moment_change(frames.moments(frame), other.moments(frame), moments_)) >
            options_.tolerance)
          return true;
      }
      return false;
    } catch (const InputError&) {  // The model ends at the bounds.
      return false;
    } catch (const SolverError&) {
      return std::ranges::any_of(
          sides, [&](const auto& side) { return frames.edge_share(side.first, side.second) > options_.tolerance; });
    }
  }

  const DensityPlan& plan_;
  const DensityScheme& scheme_;
  const DensityProblem& problem_;
  const GridOptions& options_;
  const Observer& observer_;
  Effort effort_;
  size_t moments_;
  std::optional<double> tail_exponent_;
  bool may_widen_ = false;
  bool is_spent_ = false;
  bool is_truncated_ = false;
};

}  // namespace

Result refine_density(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options,
                      const Observer& observer) {
  const FlushSubnormals flush;
  Grid first = first_grid(options.bounds.empty() ? plan.scout() : options.bounds, options);
  if (plan.diffusion != nullptr && options.bounds.empty()) {
    for (const NaturalBound& bound : natural_bounds(first, *plan.diffusion, problem)) end_at(first, bound);
  }
  if (plan.diffusion != nullptr && options.cells.empty()) first = seeing_features(first, *plan.diffusion, problem);
  std::optional<DensityAnswer> best;
  bool is_truncated = false;
  double effort = refining_effort / (first.dimension() == 1 ? 3 : 1);
  for (const DensityScheme& scheme : plan.schemes) {
    const bool is_last = &scheme == &plan.schemes.back();
    Refiner refiner(plan, scheme, problem, options, is_last ? effort : 0.65 * effort, observer);
    try {
      DensityAnswer answer = refiner.run(first);
      const auto flaw = [](const DensityAnswer& each) { return each.error + 10 * each.frames.negative_mass(); };
      // Of two poor answers the positive one is kept, unless it has smeared itself against the bounds.
      const bool is_sounder = best && best->error > 0.1 && (is_truncated || !refiner.is_truncated()) &&
                              answer.frames.negative_mass() < best->frames.negative_mass();
      if (!best || flaw(answer) < flaw(*best) || is_sounder) {
        best = std::move(answer);
        is_truncated = refiner.is_truncated();
      }
    } catch (const SolverError&) {
      if (!best && is_last) throw;
    }
    effort -= refiner.spent();
    const bool is_sound = best && best->frames.negative_mass() <= 1e-3;
    if (is_sound && (best->error <= std::max(options.tolerance, 1e-5) || !options.cells.empty())) break;
  }

  Result result{{density_group(*best, problem, options)}};
  result.groups[0].name = plan.method;
  if (best->error > options.tolerance)
    result.warnings.push_back(under_resolved_warning(plan.method, best->error, options));
  if (is_truncated) {
    result.warnings.push_back(
        {"domain_too_small",
         fmt::format("The bounds change the results of {}; {}.", plan.method,
                     options.bounds.empty() ? "widening them did not settle it, so a moment or the equilibrium itself "
                                              "may not exist: set grid.bounds and grid.walls if it is confined"
                                            : "widen or remove grid.bounds, or set grid.walls if they are real")});
  }
  if (best->frames.negative_mass() > 1e-3) {
    result.warnings.push_back({"negative_density", fmt::format("The density of {} has a negative mass of {:.2g}; trust "
                                                               "its moments and region masses rather than its shape.",
                                                               plan.method, best->frames.negative_mass())});
  }
  if (const auto warning = heavy_tail_warning(result.groups[0])) result.warnings.push_back(*warning);
  return result;
}

Result refine_density(DensityPlan plan, const DriftDiffusion& guide, const DensityProblem& problem,
                      const GridOptions& options, const Observer& observer) {
  const bool settles = problem.times.empty();
  const Attractors found = settles && options.bounds.empty() ? scout_attractors(guide, problem) : Attractors();
  plan.scout = [&] { return settles ? found.box : scout_paths(guide, problem, problem.times.back()); };
  if (found.escaping < 0.99) {
    Result result = refine_density(plan, problem, options, observer);
    if (found.escaping > 0) {
      result.warnings.push_back({"unstable",
                                 "From some states paths leave every bound, so this equilibrium may only be "
                                 "metastable; ask for the passage out of it."});
    }
    return result;
  }
  Result result{{Group{plan.method}},
                {{"unstable",
                  "Paths leave every bound, so there is no equilibrium; ask for the density, or confine them with "
                  "grid.bounds and grid.walls."}}};
  const size_t d = guide.dimension();
  set_mean_and_covariance(result.groups[0], d, false, Vector(d, inf), Vector(d * d, inf));
  return result;
}

}  // namespace sgdcast
