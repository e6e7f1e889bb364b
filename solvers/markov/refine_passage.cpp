#include "markov/refine_passage.hpp"

#include "markov/tally.hpp"
#include "refine/bounds.hpp"

namespace sgdcast {
namespace {

constexpr double rough_tolerance = 0.05;
constexpr int widenings = 30;
constexpr std::array<Reach, max_grid_dimension> reaches{{{0.5, 1.5}, {0.25, 0.5}, {0.25, 0.5}}};

std::optional<Grid> widened(const Solved<PassageLaw>& solved, int /*round*/) {
  if (!solved.answer.sees_target) return std::nullopt;
  Grid grid = solved.grid;
  if (grid.quadrature_cells == 0) grid.quadrature_cells = grid.longest();
  for (size_t i = 0; i < grid.dimension(); ++i) {
    const Reach reach = reaches[grid.dimension() - 1];
    grid.axes[i].widen(0, reach);
    grid.axes[i].widen(1, {reach.share / (1 + reach.share), reach.folds});
  }
  return grid;
}

// Fields next to a bound that only truncates the problem would feel it, so the grid goes on beyond, unless the target
// covers that side or the model ends there.
Grid padded(Grid grid, const DriftDiffusion& model, const Condition& target) {
  const size_t d = grid.dimension();
  for (size_t k = 0; k < 2 * d; ++k) {
    Box face = grid.box();
    face[k / 2][1 - k % 2] = face[k / 2][k % 2];
    if (target.enclose && target.enclose(face).low > 0) continue;
    Grid wider = grid;
    wider.axes[k / 2].widen(k % 2, reaches[1]);
    Matrix drift(d, wider.size());
    Matrix diffusion(d * d, wider.size());
    model.coefficients(0, wider.points(), drift.values, diffusion.values);
    if (all_finite(drift.values) && all_finite(diffusion.values) &&
        std::ranges::min(diffusion.row(k / 2 * (d + 1))) >= 0)
      grid = std::move(wider);
  }
  return grid;
}

// What it means when mass is lost at bounds that were guessed.
//
// If the mean time keeps growing with reflecting bounds, paths wander off or are trapped at a wall, and the bounds
// absorb them instead. A slight loss is then put down to the bounds, unless it outlasts their widening.
class FarField {
 public:
  explicit FarField(double tolerance) : tolerance_(tolerance) {}

  PassageLaw corrected(PassageLaw law) const {
    const bool forgives = loss_ == Loss::forgiven || loss_ == Loss::doubted;
    if (loss_ == Loss::endless) {
      law.mean_time = inf;
      std::ranges::fill(law.conditional_time, inf);
    }
    if (law.miss < tolerance_ && forgives) {
      law.mean_time = law.arriving_mean;
      law.hit_probability = 1;
    }
    for (size_t node = 0; law.fields && node < law.fields->time.size(); ++node) {
      if (law.fields->miss[node] > (forgives ? tolerance_ : slight_loss)) law.fields->time[node] = inf;
    }
    return law;
  }

  bool is_settled(const PassageLaw& narrow, const PassageLaw& wider, double change) {
    const bool fades = wider.miss <= narrow.miss / 2;
    if (change > tolerance_ / 2 || (loss_ == Loss::doubted && fades && narrow.mean_time == inf)) return false;
    if (loss_ == Loss::doubted) loss_ = fades ? Loss::forgiven : Loss::counted;
    return true;
  }

  // Makes the grid's edges absorb if the time has come, and returns whether it has.
  bool opens(Grid& grid, double growth) {
    growths_ = growth > growing ? growths_ + 1 : 0;
    // Growth in proportion to the bounds may yet level off under a weak drift, and on a line that is cheap to see.
    const bool is_line = grid.dimension() == 1;
    if (!(growth > (is_line ? trapped_on_line : trapped)) && growths_ < (is_line && !grid.absorbs() ? 12 : 3))
      return false;
    loss_ = grid.absorbs() ? Loss::endless : Loss::doubted;
    growths_ = 0;
    for (Axis& axis : grid.axes) {
      for (size_t side = 0; side < 2; ++side)
        axis.walls[side] = axis.is_final[side] ? axis.walls[side] : Wall::absorbing;
    }
    return true;
  }

 private:
  // Factors by which one widening raises the mean time.
  static constexpr double growing = 1.4;
  static constexpr double trapped = 100;
  static constexpr double trapped_on_line = 1e30;

  double tolerance_;
  /// `endless`: even the runs that arrive have no mean.
  enum class Loss { counted, doubted, forgiven, endless } loss_ = Loss::counted;
  int growths_ = 0;
};

bool may_cross_edge(const Condition& target, Box face, size_t axis, size_t side) {
  face[axis][1 - side] = face[axis][side];
  const Extremes inside = target.enclose && !target.motion ? target.enclose(face) : Extremes{0, 1};
  return inside.low < inside.high;
}

// Guessed bounds are generous, and spare cells are dear. Each side is cut back towards the core for as
// long as that changes next to nothing.
Grid trimmed(const Scheme<PassageLaw>& scheme, Grid grid, const Box& core, const Condition& target, double tolerance,
             Effort effort) {
  const double slight = tolerance / 20;
  grid.quadrature_cells = grid.longest();
  try {
    const PassageLaw whole = scheme.solve(grid, effort);
    const auto change = [&](const Grid& narrower) { return scheme.distance(whole, scheme.solve(narrower, effort)); };
    // A side that crosses the target's edge may cut a cap off it that lies between the rough nodes. The cap's effect is
    // a small part of that of cutting one cell deeper.
    const auto is_harmless = [&](const Grid& narrower, size_t axis, size_t side) {
      if (!may_cross_edge(target, narrower.box(), axis, side)) return change(narrower) < slight;
      Grid deeper = narrower;
      deeper.axes[axis].trim(side, 1);
      const double bound = change(deeper);
      return bound < slight || (bound < 2 * tolerance && change(narrower) < slight);
    };
    for (size_t k = 0; k < 2 * grid.dimension(); ++k) {
      const size_t side = k % 2;
      for (int parts = 2; parts <= 4;) {
        Grid narrower = grid;
        Axis& axis = narrower.axes[k / 2];
        const auto [low, high] = std::minmax({axis.position(core[k / 2][0]), axis.position(core[k / 2][1])});
        const double cut = std::floor((side == 0 ? low : axis.cells - 1 - high) / parts);
        if (cut < 1 || axis.cells - cut < 7) break;
        axis.trim(side, static_cast<size_t>(cut));
        if (is_harmless(narrower, k / 2, side)) {
          grid = narrower;
        } else {
          parts *= 2;
        }
      }
    }
  } catch (const SolverError&) {  // What has been cut so far stands.
    return grid;
  }
  return grid;
}

}  // namespace

PassageSolution refine_passage(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
                               const Condition& target, const Splitting& splitting, const GridOptions& options,
                               const Observer& observer) {
  const FlushSubnormals flush;
  if (problem.times.empty()) throw OptionError(Option::times, "a passage needs at least one output time");
  std::optional<PassageGrid> first = first_passage_grid(model, problem, target, splitting.targets, options,
                                                        {!scheme.discrete, !scheme.discrete && !scheme.has_momentum});
  if (!first) {
    PassageLaw never{Vector(problem.times.size(), 1), Vector(problem.times.size())};
    Tally(splitting.targets.size()).fill(never);
    return {never, {Stop::converged, 0}};
  }
  const Box window = first->grid.box();
  const auto for_chain = [&](Grid grid) {
    if (!scheme.discrete || !options.cells.empty()) return grid;
    resolve_evenly(grid, outside(target, narrow_features(model, grid.box(), problem.times.back(), options.tolerance,
                                                         Paths::jump)));
    if (!scheme.meets_thin_targets) resolve_evenly(grid, narrow_parts(target, grid.box()));
    return grid;
  };
  if (scheme.rough) first->grid = scheme.rough(*first);
  const auto graded = [&](const Grid& grid) {
    return for_chain(scheme.graded && options.cells.empty() ? scheme.graded(grid) : grid);
  };
  if (splitting.fields && options.walls.empty() && options.cells.empty())
    first->grid = padded(first->grid, model, target);

  const bool is_line = model.dimension() == 1 && !scheme.discrete && !scheme.has_momentum;
  const double tolerance = options.tolerance;
  Effort effort(options.cells.empty() ? scheme.effort : fixed_grid_effort, observer);
  FarField far(tolerance);
  bool is_rough = scheme.solve_roughly && options.walls.empty() && options.cells.empty();
  Scheme<PassageLaw> steps{
      .solve =
          [&](const Grid& grid, Effort& own) {
            return far.corrected((is_rough ? scheme.solve_roughly : scheme.solve)(grid, tolerance, own));
          },
      .distance =
          [&](const PassageLaw& a, const PassageLaw& b) {
            const double change = law_change(a, b, scheme.discrete);
            return a.fields && b.fields ? std::max(change, fields_change(*a.fields, *b.fields, target, window))
                                        : change;
          },
      .order = scheme.order,
      .quality =
          [&](const PassageLaw& law) {
            return Quality{.time_error = tolerance / (scheme.discrete ? 10 : 5),
                           .shows_bounds = is_rough && law.sees_target};
          }};
  if (!scheme.discrete) steps.extrapolate = extrapolated;

  const bool may_cut = options.bounds.empty() && target.enclose && !target.motion && !splitting.fields &&
                       max_abs(problem.covariance) == 0;
  int rounds = 0;
  using Kind = Bounds<PassageLaw>::Kind;
  const Bounds<PassageLaw> bounds{.kind = options.bounds.empty()  ? Kind::guessed
                                          : options.walls.empty() ? Kind::given
                                                                  : Kind::walls,
                                  .widen = widened,
                                  .goes_on =
                                      [&](const PassageLaw& narrow, Solved<PassageLaw>& wider) {
                                        if (far.is_settled(narrow, wider.answer, steps.distance(narrow, wider.answer)))
                                          return false;
                                        if (far.opens(wider.grid, wider.answer.mean_time / narrow.mean_time))
                                          wider.answer = steps.solve(wider.grid, effort);
                                        ++rounds;
                                        return true;
                                      },
                                  .prepare =
                                      [&](Grid coarse, bool bounds_matter) {
                                        if (!scheme.discrete && rounds > 0)
                                          coarse =
                                              resolving_features(std::move(coarse), model, problem, target, tolerance);
                                        if ((!is_line || target.motion) && options.bounds.empty() && !bounds_matter)
                                          coarse = trimmed(steps, coarse, splitting.fields ? window : first->core,
                                                           target, tolerance, {refining_effort / 10, observer});
                                        if (is_rough && may_cut) coarse = ending_at(coarse, target);
                                        is_rough = false;
                                        return graded(coarse);
                                      }};
  const Policy policy{.tolerance = tolerance,
                      .is_fixed = !options.cells.empty(),
                      .stalling_cells = Policy().stalling_cells * (scheme.discrete ? 10 : 1),
                      .rough_tolerance = rough_tolerance,
                      .widenings = widenings};
  Solved<PassageLaw> solved =
      refine(steps, bounds, options.walls.empty() ? for_chain(first->grid) : graded(first->grid), policy, effort);
  if (!solved.answer.sees_target)
    throw OptionError(Option::target,
                      "the target is smaller than the cells of the finest grid; widen it, or tighten `bounds`");
  PassageLaw& law = solved.answer;
  if (const double total = sum(law.splitting); total > 0) scale(law.splitting, law.hit_probability / total);
  FieldPicture fields = law.fields ? picture_of(*law.fields, target, window) : FieldPicture();
  return {std::move(law), std::move(solved.summary), std::move(fields)};
}

}  // namespace sgdcast
