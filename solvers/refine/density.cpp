#include "refine/density.hpp"

#include <numeric>

#include "grid/natural_bounds.hpp"
#include "grid/scout.hpp"
#include "grid/start.hpp"
#include "refine/bounds.hpp"

namespace sgdcast {
namespace {

constexpr double largest_frames = 5e8;    // Numbers over all frames of one grid: 4 GB on disk.
constexpr double rough_tolerance = 3e-3;  // Just fine enough to show the tails.
constexpr int widenings = 9;
constexpr double time_share = 1.0 / 8;  // Of the tolerance, for the time steps.
constexpr double edge_share = 0.1;      // Of the tolerance, for what lies at an edge.
constexpr double first_effort = 0.65;   // The share that a scheme may spend if another follows it.
constexpr double all_escaping = 0.99;   // The share of scouted paths beyond which there is no equilibrium.
constexpr double cancelling = 1e-6;     // A variance below this share of the second moment has lost its digits.

// Twice by a fifth, which serves Gaussian tails; then by growing factors, on a stretched axis.
constexpr int even_widenings = 2;
constexpr double small_widening = 0.2;
constexpr double large_widening = 0.5;
constexpr std::array<double, max_grid_dimension> most_folds{6, 2, 2};

struct Answer {
  Frames frames;
  Vector region_mass;  // (frame, region)
};

// The question, as the ladder and the loop for bounds ask it.
class Question {
 public:
  Question(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options, const Grid& first)
      : plan_(plan),
        problem_(problem),
        options_(options),
        first_(first),
        moments_(plan.knows_moments                                   ? 0
                 : problem.times.empty() && problem.start.size() == 1 ? highest_moment
                                                                      : 2) {}

  Solved<Answer> answer(const DensityScheme& scheme, Effort& effort) {
    using Kind = Bounds<Answer>::Kind;
    const Scheme<Answer> steps{.solve = [&](const Grid& grid, Effort& own) { return solve(scheme, grid, own); },
                               .distance = [this](const Answer& a, const Answer& b) { return distance(a, b); },
                               .order = scheme.order,
                               .quality =
                                   [](const Answer& a) {
                                     return Quality{a.frames.time_error, a.frames.has_kinks ? 2 : inf,
                                                    a.frames.ripple()};
                                   }};
    const Bounds<Answer> bounds{
        .kind = options_.bounds.empty()  ? Kind::guessed
                : options_.walls.empty() ? Kind::given
                                         : Kind::walls,
        .widen = [this](const Solved<Answer>& solved, int round) { return widened(solved.answer.frames, round); },
        .sees_edges = true};
    const Policy policy{.tolerance = options_.tolerance,
                        .is_fixed = !options_.cells.empty(),
                        .rough_tolerance = rough_tolerance,
                        .widenings = widenings};
    return refine(steps, bounds, first_, policy, effort);
  }

  std::optional<double> tail_exponent() const { return tail_; }

 private:
  Answer solve(const DensityScheme& scheme, const Grid& grid, Effort& effort) const {
    constexpr double recording = 100;
    const double numbers = grid.size() * std::max<double>(1, problem_.times.size());
    if (numbers > largest_frames) throw OutOfEffort();
    effort.spend(numbers * recording * grid.dimension());
    Answer answer{Frames(grid, problem_, options_, moments_)};
    scheme.solve(answer.frames, time_share * options_.tolerance, effort);
    const size_t regions = problem_.regions.size();
    answer.region_mass.resize(answer.frames.count() * regions);
    for (size_t r = 0; r < regions; ++r) {
      const Vector weights = region_weights(grid, problem_.regions[r]);
      for (size_t frame = 0; frame < answer.frames.count(); ++frame)
        answer.region_mass[frame * regions + r] = std::clamp(dot(weights, answer.frames.masses(frame)), 0.0, 1.0);
      if (problem_.times.empty() || problem_.times[0] > 0 || max_abs(problem_.covariance) > 0) continue;
      problem_.regions[r](problem_.start, {&answer.region_mass[r], 1});
      answer.region_mass[r] = answer.region_mass[r] != 0 ? 1 : 0;
    }
    return answer;
  }

  // Between different bounds, what lies beyond the narrower counts too, and so do the moments.
  double distance(const Answer& coarse, const Answer& fine) const {
    const bool is_wider = fine.frames.grid().box() != coarse.frames.grid().box();
    double worst = 0;
    for (size_t frame = starts_singular(problem_) ? 1 : 0; frame < fine.frames.count(); ++frame) {
      const Vector sampled = resample(fine.frames.grid(), fine.frames.masses(frame), coarse.frames.grid());
      const double gap = distance_l1(sampled, coarse.frames.masses(frame));
      worst = std::max(worst, gap);
      if (!is_wider) continue;
      const FrameMoments& moments = fine.frames.moments(frame);
      worst = std::max({worst, gap + std::abs(moments.mass - sum(sampled)),
                        moment_change(coarse.frames.moments(frame), moments, moments_)});
    }
    for (size_t k = 0; k < fine.region_mass.size(); ++k)
      worst = std::max(worst, std::abs(fine.region_mass[k] - coarse.region_mass[k]));
    return worst;
  }

  bool is_crowded(const Frames& frames, size_t axis, size_t side) const {
    double share = frames.edge_share(axis, side);
    if (tail_) {  // Judge by what the power law leaves of the highest moment that exists.
      const double margin = *tail_ - std::min<double>(highest_moment, std::ceil(*tail_) - 1);
      share = std::min(share, 3 * std::exp(-margin * frames.grid().axes[0].folds(side)));
    }
    return !frames.grid().axes[axis].is_final[side] &&
           share > std::max(edge_share * options_.tolerance, frames.negative_mass());
  }

  std::optional<Grid> widened(const Frames& frames, int round) {
    if (const auto tail = moments_ == highest_moment ? power_tail(frames) : std::nullopt) tail_ = tail;
    Grid grid = frames.grid();
    const size_t d = grid.dimension();
    const bool is_small = options_.bounds.empty() ? round < even_widenings : d > 1;
    const Reach reach{is_small ? small_widening : large_widening, std::min<double>(round, most_folds[d - 1])};
    bool is_wider = false;
    for (size_t k = 0; k < 2 * d; ++k) {
      if (!is_crowded(frames, k / 2, k % 2)) continue;
      const Axis& core = first_.axes[k / 2];
      if (round >= even_widenings && plan_.may_stretch)
        grid.axes[k / 2].stretch(std::midpoint(core.edge(0), core.edge(1)), core.length() / 2);
      grid.axes[k / 2].widen(k % 2, reach);
      is_wider = true;
    }
    return is_wider ? std::optional(grid) : std::nullopt;
  }

  const DensityPlan& plan_;
  const DensityProblem& problem_;
  const GridOptions& options_;
  const Grid& first_;
  size_t moments_;
  std::optional<double> tail_;
};

double flaw(const Solved<Answer>& solved) { return solved.summary.error + solved.answer.frames.negative_mass(); }

DensitySolution solution_of(const Solved<Answer>& solved, std::optional<double> tail_exponent,
                            const DensityProblem& problem, const GridOptions& options) {
  const Frames& frames = solved.answer.frames;
  const size_t d = frames.grid().dimension();
  const bool is_drawn_finer = options.cells.empty() && solved.summary.error <= options.tolerance;
  DensitySolution solution{.picture = picture_of(frames, is_drawn_finer ? options.tolerance : inf, problem, options),
                           .region_mass = solved.answer.region_mass,
                           .negative_mass = frames.negative_mass(),
                           .summary = solved.summary};
  for (size_t frame = 0; frame < frames.count(); ++frame) {
    const FrameMoments& moments = frames.moments(frame);
    const bool is_start = frame == 0 && starts_singular(problem);
    solution.mass.push_back(std::max(0.0, moments.mass));
    append(solution.mean, is_start ? problem.start : moments.mean);
    append(solution.covariance, is_start ? square_matrix(problem.covariance, d).values : moments.covariance);
  }
  if (problem.times.empty() && d == 1) solution.set_moments(frames.moments(0).raw, tail_exponent);
  return solution;
}

}  // namespace

void DensitySolution::set_moments(Vector raw, std::optional<double> exponent) {
  moments = std::move(raw);
  tail_exponent = exponent;
  for (size_t k = 0; k < moments.size(); ++k) moments[k] = exponent && k + 1 >= *exponent ? inf : or_inf(moments[k]);
  const double variance = moments[1] == inf ? inf : moments[1] - square(moments[0]);
  if (variance < cancelling * moments[1] && !covariance.empty()) return;
  mean = {moments[0]};
  covariance = {variance};
}

DensitySolution refine_density(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options,
                               const Observer& observer) {
  const FlushSubnormals flush;
  Grid first = first_grid(options.bounds.empty() ? plan.guess : options.bounds, options);
  if (plan.diffusion != nullptr && options.bounds.empty()) {
    for (const NaturalBound& bound : natural_bounds(first, *plan.diffusion, problem)) end_at(first, bound);
  }
  if (plan.diffusion != nullptr && options.cells.empty()) first = seeing_features(first, *plan.diffusion, problem);
  Question question(plan, problem, options, first);
  std::optional<Solved<Answer>> best;
  double left = options.cells.empty() ? refining_effort / (first.dimension() == 1 ? 3 : 1) : fixed_grid_effort;
  for (const DensityScheme& scheme : plan.schemes) {
    const bool is_last = &scheme == &plan.schemes.back();
    Effort effort(is_last ? left : first_effort * left, observer);
    try {
      Solved<Answer> next = question.answer(scheme, effort);
      next.summary.error = std::min(next.summary.error, 2.0);  // No two densities are farther apart.
      if (!best || flaw(next) < flaw(*best)) best = std::move(next);
    } catch (const SolverError&) {
      if (!best && is_last) throw;
    }
    left -= effort.spent();
    if (best && best->answer.frames.negative_mass() <= slight_negative_mass &&
        (best->summary.error <= options.tolerance || !options.cells.empty()))
      break;
  }
  return solution_of(*best, question.tail_exponent(), problem, options);
}

DensitySolution refine_density(DensityPlan plan, const DriftDiffusion& guide, const DensityProblem& problem,
                               const GridOptions& options, const Observer& observer) {
  Attractors found;
  if (options.bounds.empty()) {
    found = problem.times.empty() ? scout_attractors(guide, problem)
                                  : Attractors{scout_paths(guide, problem, problem.times.back())};
  }
  plan.guess = found.box;
  const size_t d = guide.dimension();
  DensitySolution solution = found.escaping < all_escaping
                                 ? refine_density(plan, problem, options, observer)
                                 : DensitySolution{.mean = Vector(d, inf), .covariance = Vector(d * d, inf)};
  solution.runs_away = found.escaping > 0;
  return solution;
}

}  // namespace sgdcast
