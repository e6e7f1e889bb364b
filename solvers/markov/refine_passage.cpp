#include "markov/refine_passage.hpp"

#include "grid/corners.hpp"
#include "markov/passage_bounds.hpp"
#include "markov/tally.hpp"
#include "refine/bounds.hpp"

namespace sgdcast {
namespace {

constexpr double rough_tolerance = 0.05;
constexpr int widenings = 30;

// The question, as the ladder and the loop for bounds ask it.
class PassageQuestion {
 public:
  PassageQuestion(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
                  const Condition& target, bool has_fields, const GridOptions& options, const PassageGrid& first,
                  const Observer& observer)
      : scheme_(scheme),
        model_(model),
        problem_(problem),
        target_(target),
        has_fields_(has_fields),
        options_(options),
        first_(first),
        window_(first.grid.box()),
        effort_(options.cells.empty() ? scheme.effort : fixed_grid_effort, observer, options.threads),
        far_(options.tolerance),
        is_rough_(scheme.solve_roughly && options.walls.empty() && options.cells.empty()),
        steps_{.solve = std::bind_front(&PassageQuestion::solve, this),
               .distance = std::bind_front(&PassageQuestion::distance, this),
               .order = scheme.order,
               .quality = std::bind_front(&PassageQuestion::quality, this)} {
    if (!scheme.discrete) steps_.extrapolate = extrapolated;
  }

  Solved<PassageLaw> answer() {
    Grid grid = scheme_.rough ? scheme_.rough(first_) : first_.grid;
    if (has_fields_ && options_.walls.empty() && options_.cells.empty()) grid = padded(grid, model_, target_);
    using Kind = Bounds<PassageLaw>::Kind;
    const Bounds<PassageLaw> bounds{
        .kind = options_.bounds.empty()  ? Kind::guessed
                : options_.walls.empty() ? Kind::given
                                         : Kind::walls,
        .widen = [](const Solved<PassageLaw>& solved, int /*round*/) { return widened_for_passage(solved); },
        .goes_on = std::bind_front(&PassageQuestion::goes_on, this),
        .prepare = std::bind_front(&PassageQuestion::prepared, this)};
    const Policy policy{.tolerance = options_.tolerance,
                        .is_fixed = !options_.cells.empty(),
                        .most_cells = scheme_.most_cells,
                        .stalling_cells = Policy().stalling_cells * (scheme_.discrete ? 10 : 1),
                        .rough_tolerance = rough_tolerance,
                        .widenings = widenings,
                        .may_dip = true,
                        .least_order = scheme_.least_order};
    return refine(steps_, bounds, options_.walls.empty() ? for_chain(grid) : graded(grid), policy, effort_);
  }

 private:
  PassageLaw solve(const Grid& grid, Effort& effort) const {
    return far_.corrected((is_rough_ ? scheme_.solve_roughly : scheme_.solve)(grid, options_.tolerance, effort));
  }

  double distance(const PassageLaw& a, const PassageLaw& b) const {
    const double change = law_change(a, b, scheme_.discrete);
    return a.fields && b.fields ? std::max(change, fields_change(*a.fields, *b.fields, target_, window_)) : change;
  }

  Quality quality(const PassageLaw& law) const {
    return {.time_error = options_.tolerance / (scheme_.discrete ? 10 : 5),
            .order = law.order,
            .shows_bounds = is_rough_ && law.sees_target,
            .hidden = law.hidden};
  }

  bool goes_on(const PassageLaw& narrow, Solved<PassageLaw>& wider) {
    widest_ = wider.grid.box();
    if (far_.is_settled(narrow, wider.answer, distance(narrow, wider.answer))) return false;
    if (far_.opens(wider.grid, wider.answer.mean_time / narrow.mean_time)) wider.answer = solve(wider.grid, effort_);
    is_widened_ = true;
    return true;
  }

  // The bounds have been judged, and the ladder starts again within them.
  Grid prepared(Grid grid, bool bounds_matter) {
    if (!scheme_.discrete && !scheme_.crowded && is_widened_)
      grid = resolving_features(std::move(grid), model_, problem_, target_, options_.tolerance);
    const bool is_cheap = grid.dimension() == 1 && !scheme_.discrete && !scheme_.has_momentum && !target_.motion;
    if (scheme_.crowded) {
      for (size_t k = 0; k < 2 * widest_.size(); ++k) grid.axes[k / 2].extend_to(k % 2, widest_[k / 2][k % 2]);
    } else if (!is_cheap && options_.bounds.empty() && !bounds_matter) {
      grid = trimmed(steps_, grid, has_fields_ ? window_ : first_.core, target_, options_.tolerance,
                     effort_.with_limit(refining_effort / 10));
    }
    const bool may_cut = options_.bounds.empty() && target_.enclose && !target_.motion && !has_fields_ &&
                         max_abs(problem_.covariance) == 0;
    if (is_rough_ && may_cut) grid = ending_at(grid, target_);
    is_rough_ = false;
    return graded(grid);
  }

  Grid graded(Grid grid) {
    if (!options_.cells.empty()) return grid;
    Effort own = effort_.with_limit(refining_effort);
    if (scheme_.crowded)
      grid = resolving_features(scheme_.crowded(std::move(grid), own), model_, problem_, target_, options_.tolerance);
    const Sides sides = !options_.walls.empty()                   ? Sides::walls
                        : options_.bounds.empty() && !has_fields_ ? Sides::loose
                                                                  : Sides::fixed;
    if (scheme_.feels_corners && grade_to_corners(grid, model_, target_, sides)) {
      const bool is_pinned = std::ranges::any_of(grid.axes, [](const Axis& axis) { return !axis.faces.empty(); });
      steps_.order = std::min(steps_.order, is_pinned ? 3.0 : 2.0);
    }
    if (scheme_.graded) grid = scheme_.graded(std::move(grid), own);
    return for_chain(std::move(grid));
  }

  Grid for_chain(Grid grid) const {
    if (!scheme_.discrete || !options_.cells.empty()) return grid;
    resolve_evenly(grid, outside(target_, narrow_features(model_, grid.box(), problem_.times.back(), options_.tolerance,
                                                          Paths::jump)));
    if (!scheme_.meets_thin_targets) resolve_evenly(grid, narrow_parts(target_, grid.box()));
    return grid;
  }

  const PassageScheme& scheme_;
  const DriftDiffusion& model_;
  const DensityProblem& problem_;
  const Condition& target_;
  bool has_fields_;
  const GridOptions& options_;
  const PassageGrid& first_;
  Box window_;  ///< Within which fields are stored.
  Box widest_;
  Effort effort_;
  FarField far_;
  bool is_rough_;  ///< Until the bounds have been judged, if the scheme has a solver for that.
  bool is_widened_ = false;
  Scheme<PassageLaw> steps_;
};

}  // namespace

PassageSolution refine_passage(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
                               const Condition& target, const Splitting& splitting, const GridOptions& options,
                               const Observer& observer) {
  const FlushSubnormals flush;
  if (problem.times.empty()) throw OptionError(Option::times, "a passage needs at least one output time");
  const std::optional<PassageGrid> first = first_passage_grid(
      model, problem, target, splitting.targets, options, {!scheme.discrete, !scheme.discrete && !scheme.has_momentum});
  if (!first) {
    PassageLaw never{Vector(problem.times.size(), 1), Vector(problem.times.size())};
    Tally(splitting.targets.size()).fill(never);
    return {never, {Stop::converged, 0}};
  }
  Solved<PassageLaw> solved =
      PassageQuestion(scheme, model, problem, target, splitting.fields, options, *first, observer).answer();
  if (!solved.answer.sees_target)
    throw OptionError(Option::target,
                      "the target is smaller than the cells of the finest grid; widen it, or tighten `bounds`");
  PassageLaw& law = solved.answer;
  if (const double total = sum(law.splitting); total > 0) scale(law.splitting, law.hit_probability / total);
  FieldPicture fields = law.fields ? picture_of(*law.fields, target, first->grid.box()) : FieldPicture();
  return {std::move(law), std::move(solved.summary), std::move(fields)};
}

}  // namespace sgdcast
