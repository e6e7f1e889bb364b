#include "refine/density.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "grid/regions.hpp"
#include "grid/start.hpp"
#include "refine/bounds.hpp"
#include "refine/distance.hpp"
#include "refine/layout.hpp"

namespace sgdcast {
namespace {

constexpr double largest_frames = 5e8;    // Numbers over all frames of one grid: 4 GB on disk.
constexpr double rough_tolerance = 3e-3;  // Just fine enough to show the tails.
constexpr int widenings = 9;
constexpr double time_share = 1.0 / 8;  // Of the tolerance, for the time steps.
constexpr double edge_share = 0.1;      // Of the tolerance, for what lies at an edge.
constexpr double first_effort = 0.65;   // The share that a scheme may spend if another follows it.
constexpr double cramped = 0.1;         // The share of the jumps' moment that lands beyond an edge.
constexpr double all_escaping = 0.99;   // The share of scouted paths beyond which there is no equilibrium.
constexpr double cancelling = 1e-6;     // A variance below this share of the second moment has lost its digits.
constexpr double thin_phase = 10;       // In its first updates, the law of the weight and its step is nearly a line.

// Twice by a fifth, which serves Gaussian tails; then by growing factors, on a stretched axis.
constexpr int even_widenings = 2;
constexpr double small_widening = 0.2;
constexpr double large_widening = 0.5;
constexpr double least_folds = 0.5;
constexpr double slow_folds = 0.4;
constexpr std::array<double, max_grid_dimension> most_folds{6, 2, 2};

struct Answer {
  Frames frames;
  Vector region_mass;  // (frame, region)
  double hidden = 0;
};

using Spikes = DensityMeasure::Spikes;

Condition shifted(const Condition& region, View offset) {
  Condition own = [&region, offset](View points, Span inside) {
    Vector moved(points.begin(), points.end());
    for (size_t k = 0; k < moved.size(); ++k) moved[k] += offset[k / inside.size()];
    region(moved, inside);
  };
  if (!region.enclose) return own;
  own.enclose = [&region, offset](Box box) {
    for (size_t i = 0; i < box.size(); ++i) box[i] = {box[i][0] + offset[i], box[i][1] + offset[i]};
    return region.enclose(box);
  };
  return own;
}

// The question, as the ladder and the loop for bounds ask it.
class Question {
 public:
  Question(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options, const Grid& first)
      : plan_(plan),
        problem_(problem),
        options_(options),
        first_(first),
        measure_{.first_frame = starts_singular(problem) ? 1U : 0U,
                 .has_shape = plan.wanted != Wanted::moments,
                 .collapses = std::ranges::any_of(plan.wells, &Well::collapses),
                 .start = problem.start} {
    const bool settles = problem.times.empty();
    measure_.moments = plan.wanted == Wanted::shape ? 0 : settles && problem.start.size() == 1 ? highest_moment : 2;
    // In time a well fills by a flow, whose error shows before it matters.
    if (settles) measure_.wells = plan.wells;
    const bool holds_tail =
        std::ranges::any_of(first.axes, [](const Axis& axis) { return axis.holds_tail[0] || axis.holds_tail[1]; });
    measure_.spikes = holds_tail || measure_.collapses || plan.is_singular ? Spikes::certain
                      : plan.is_spiky                                      ? Spikes::possible
                                                                           : Spikes::none;
  }

  bool suits(const DensityScheme& scheme) const { return scheme.takes_spikes || measure_.spikes != Spikes::certain; }
  // The ringing about atoms is levelled for the picture, and is no flaw.
  bool rings() const { return measure_.spikes != Spikes::none || !measure_.has_shape; }
  double negative_mass(const Answer& answer) const { return rings() ? 0 : answer.frames.negative_mass(); }
  double flaw(const Solved<Answer>& solved) const { return solved.summary.error + negative_mass(solved.answer); }

  DensitySolution solution_of(const Solved<Answer>& solved) const {
    const Frames& frames = solved.answer.frames;
    const size_t d = frames.grid().dimension();
    const bool is_resolved = options_.cells.empty() && solved.summary.error <= options_.tolerance;
    const bool is_smooth = is_resolved && measure_.spikes != Spikes::certain &&
                           (!rings() || frames.negative_mass() < edge_share * options_.tolerance);
    const Drawing drawing{.tolerance = is_smooth ? options_.tolerance : inf,
                          .mass_tolerance = is_smooth || plan_.is_singular ? options_.tolerance : inf,
                          .fills_troughs = rings(),
                          .offsets = plan_.offsets};
    DensitySolution solution{.region_mass = solved.answer.region_mass,
                             .negative_mass = negative_mass(solved.answer),
                             .summary = solved.summary};
    if (measure_.has_shape) solution.picture = picture_of(frames, drawing, problem_, options_);
    for (size_t i = 0; i < frames.currents.current.rows; ++i)
      append(solution.current, densities_at(frames.grid(), frames.currents.current.row(i), solution.picture.axes));
    solution.circulation = frames.currents.circulation.values;
    if (frames.phase) solution.phase = phase_picture(*frames.phase, solution.picture.axes[0], options_);
    solution.picture.is_spiky = solution.phase.is_spiky = rings();
    for (size_t frame = 0; frame < frames.count(); ++frame) {
      const FrameMoments& moments = frames.moments(frame);
      const bool is_start = frame < measure_.first_frame;
      solution.mass.push_back(std::max(0.0, moments.mass));
      append(solution.mean, is_start ? problem_.start : moments.mean);
      append(solution.covariance, is_start ? square_matrix(problem_.covariance, d).values : moments.covariance);
      for (size_t i = 0; i < d; ++i) {
        double& variance = solution.covariance[(frame * d + i) * d + i];
        variance = std::max(variance, 0.0);
      }
    }
    if (!plan_.offsets.empty()) add_scaled(solution.mean, 1, plan_.offsets.values);
    if (plan_.lap) {
      const View offset = plan_.offsets.empty() ? View() : plan_.offsets.row(frames.count() - 1);
      solution.handover = {frames.grid(), frames.masses(frames.count() - 1), {offset.begin(), offset.end()}};
      solution.handover->offset.resize(d);
    }
    if (problem_.times.empty() && d == 1) solution.set_moments(frames.moments(0).raw, tail_);
    return solution;
  }

  Solved<Answer> answer(const DensityScheme& scheme, Effort& effort) {
    using Kind = Bounds<Answer>::Kind;
    const Scheme<Answer> steps{.solve = [&](const Grid& grid, Effort& own) { return solve(scheme, grid, own); },
                               .distance = [this](const Answer& a, const Answer& b) { return distance(a, b); },
                               .order = scheme.order,
                               .quality =
                                   [this](const Answer& a) {
                                     return Quality{a.frames.time_error,
                                                    a.frames.has_kinks || touches_wall(a.frames) ? 2 : inf,
                                                    rings() ? 0 : a.frames.ripple(),
                                                    a.frames.spilt() > cramped && options_.bounds.empty(), a.hidden};
                                   }};
    const Bounds<Answer> bounds{
        .kind = options_.bounds.empty()  ? Kind::guessed
                : options_.walls.empty() ? Kind::given
                                         : Kind::walls,
        .widen = [this](const Solved<Answer>& solved, int round) { return widened(solved.answer.frames, round); },
        .sees_edges = true,
        .prepare =
            [this](Grid grid, bool /*bounds_matter*/) {
              return resolving_features(std::move(grid), plan_, problem_, options_);
            }};
    const Policy policy{.tolerance = options_.tolerance,
                        .is_fixed = !options_.cells.empty(),
                        // The atoms at a region's edge part only on fine cells, which a line can afford.
                        .stalling_cells = Policy().stalling_cells *
                                          (plan_.hidden && plan_.is_spiky && first_.dimension() == 1 ? 20 : 1),
                        .rough_tolerance = rough_tolerance,
                        .widenings = widenings,
                        .conclusive = measure_.has_shape ? 0 : options_.tolerance / 100,
                        .shortens = scheme.order >= high_order};
    return refine(steps, bounds, first_, policy, effort);
  }

 private:
  Answer solve(const DensityScheme& scheme, const Grid& asked, Effort& effort) const {
    constexpr double recording = 100;
    const Grid grid = plan_.stand_in ? plan_.stand_in(asked, effort) : asked;
    const double numbers = grid.size() * std::max<double>(1, problem_.times.size());
    if (numbers > largest_frames) throw OutOfEffort();
    effort.spend(numbers * recording * grid.dimension());
    Answer answer{Frames(grid, problem_, options_, measure_.moments)};
    if (plan_.lap && plan_.lap->start) answer.frames.start = plan_.lap->start->masses_on(grid);
    scheme.solve(answer.frames, time_share * options_.tolerance, effort);
    const size_t regions = problem_.regions.size();
    answer.region_mass.resize(answer.frames.count() * regions);
    for (size_t r = 0; r < regions; ++r) {
      Vector weights;
      for (size_t frame = 0; frame < answer.frames.count(); ++frame) {
        if (!plan_.offsets.empty())
          weights = region_weights(grid, shifted(problem_.regions[r], plan_.offsets.row(frame)));
        if (weights.empty()) weights = region_weights(grid, problem_.regions[r]);
        const Vector masses = answer.frames.masses(frame);
        answer.region_mass[frame * regions + r] = std::clamp(dot(weights, masses), 0.0, 1.0);
        const double time = problem_.times.empty() ? inf : problem_.times[frame];
        if (plan_.hidden && time > 0)
          answer.hidden = std::max(answer.hidden, plan_.hidden(grid, weights, masses, time));
      }
      if (problem_.times.empty() || problem_.times[0] > 0 || max_abs(problem_.covariance) > 0) continue;
      problem_.regions[r](problem_.start, {&answer.region_mass[r], 1});
      answer.region_mass[r] = answer.region_mass[r] != 0 ? 1 : 0;
    }
    return answer;
  }

  double distance(const Answer& coarse, const Answer& fine) const {
    const Frames& few = coarse.frames;
    const Frames& many = fine.frames;
    double worst =
        std::max(measure_.distance(few, many), currents_change(few.grid(), few.currents, many.grid(), many.currents));
    for (size_t frame = 0; many.phase && !rings() && frame < many.count(); ++frame) {
      if (!problem_.times.empty() && problem_.times[frame] < thin_phase) continue;
      const Vector sampled = resample(many.phase->grid(), many.phase->masses(frame), few.phase->grid());
      worst = std::max(worst, distance_l1(sampled, few.phase->masses(frame)));
    }
    for (size_t k = 0; k < fine.region_mass.size(); ++k)
      worst = std::max(worst, std::abs(fine.region_mass[k] - coarse.region_mass[k]));
    return worst;
  }

  // Every scheme is of second order there, however fast the first changes fall.
  bool touches_wall(const Frames& frames) const {
    constexpr double much = 0.02;
    for (size_t k = 0; k < 2 * frames.grid().dimension(); ++k) {
      if (!frames.grid().axes[k / 2].is_periodic() && frames.edge_share(k / 2, k % 2) > much) return true;
    }
    return false;
  }

  bool is_crowded(const Frames& frames, size_t axis, size_t side) const {
    double share = frames.edge_share(axis, side);
    if (tail_) {  // Judge by what the power law leaves of the highest moment that exists.
      const double margin = *tail_ - std::min<double>(highest_moment, std::ceil(*tail_) - 1);
      share = std::min(share, 3 * std::exp(-margin * frames.grid().axes[0].folds(side)));
    }
    return !frames.grid().axes[axis].is_final[side] &&
           share > std::max(edge_share * options_.tolerance, rings() ? 0 : frames.negative_mass());
  }

  // Where the cells stay even. Beyond a line they are dear, so it is no more than the bulk of the law.
  std::array<double, 2> core_of(const Frames& frames, size_t i) const {
    constexpr double bulk = 3;  // Deviations.
    const size_t d = first_.dimension();
    const std::array whole{first_.axes[i].edge(0), first_.axes[i].edge(1)};
    std::array core{inf, -inf};
    for (size_t frame = 0; frame < frames.count(); ++frame) {
      const FrameMoments& moments = frames.moments(frame);
      const double reach = bulk * std::sqrt(std::abs(moments.covariance[i * (d + 1)]));
      core = {std::min(core[0], moments.mean[i] - reach), std::max(core[1], moments.mean[i] + reach)};
    }
    const double length = core[1] - core[0];
    return d > 1 && length > first_.axes[i].length() / 20 && length < first_.axes[i].length() ? core : whole;
  }

  std::optional<Grid> widened(const Frames& frames, int round) {
    if (const auto tail = measure_.moments == highest_moment ? power_tail(frames) : std::nullopt) tail_ = tail;
    Grid grid = frames.grid();
    const size_t d = grid.dimension();
    const bool is_small = options_.bounds.empty() ? round < even_widenings : d > 1;
    // Noise that grows far out along one axis stiffens the steps along the others, so those bounds grow slowly.
    const double folds = d > 1 && !problem_.times.empty() ? slow_folds * (round - 1) : round;
    const Reach reach{is_small ? small_widening : large_widening,
                      std::clamp<double>(folds, least_folds, most_folds[d - 1])};
    bool is_wider = false;
    for (size_t k = 0; k < 2 * d; ++k) {
      if (!is_crowded(frames, k / 2, k % 2)) continue;
      if (round >= even_widenings && plan_.may_stretch) {
        const auto [low, high] = core_of(frames, k / 2);
        grid.axes[k / 2].stretch(std::midpoint(low, high), (high - low) / 2);
      }
      grid.axes[k / 2].widen(k % 2, reach);
      is_wider = true;
    }
    return is_wider ? std::optional(grid) : std::nullopt;
  }

  const DensityPlan& plan_;
  const DensityProblem& problem_;
  const GridOptions& options_;
  const Grid& first_;
  DensityMeasure measure_;
  std::optional<double> tail_;
};

// Hops over a barrier of many hundred times the noise are lost in underflow, unless the drift has a potential. All
// grids then agree that the well beyond it is empty.
void check_wells_filled(const DensityPlan& plan, const DriftDiffusion& guide, const Picture& picture) {
  constexpr double empty = 1e-8;  // Of the density that the potential along straight ways foretells.
  constexpr double sealed = 300;
  for (const Well& well : plan.wells) {
    size_t node = 0;
    for (size_t i = 0; i < picture.axes.size(); ++i) {
      const Vector& x = picture.axes[i];
      node = node * x.size() + (std::lower_bound(x.begin(), x.end() - 1, well.centre[i]) - x.begin());
    }
    Way worst{0, 0};
    for (const Well& other : plan.wells) {
      const Way way = way_to(well, guide, other.centre);
      worst = {std::max(worst.barrier, way.barrier), std::max(worst.height, way.height)};
    }
    if (worst.barrier > sealed &&
        std::abs(picture.values[node]) < empty * std::exp(-worst.height) * max_abs(picture.values)) {
      throw SolverError(
          fmt::format("hops to the well at ({:.6g}) are too rare for its share of the mass to be computed; "
                      "give `bounds` about one well, or ask for the density at a time",
                      fmt::join(well.centre, ", ")));
    }
  }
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
  const Grid first = first_density_grid(plan, problem, options);
  Question question(plan, problem, options, first);
  std::optional<Solved<Answer>> best;
  double left = options.cells.empty() ? plan.effort_share * (plan.lap ? plan.lap->effort_share : 1) * refining_effort /
                                            (plan.wanted == Wanted::moments ? 6
                                             : first.dimension() == 1       ? 3
                                                                            : 1)
                                      : fixed_grid_effort;
  for (const DensityScheme& scheme : plan.schemes) {
    if (!question.suits(scheme)) continue;
    const bool is_last = &scheme == &plan.schemes.back();
    Effort effort(is_last ? left : first_effort * left, observer, options.threads);
    try {
      Solved<Answer> next = question.answer(scheme, effort);
      next.summary.error = std::min(next.summary.error, 2.0);  // No two densities are farther apart.
      if (!best || question.flaw(next) < question.flaw(*best)) best = std::move(next);
    } catch (const SolverError&) {
      if (!best && is_last) throw;
    }
    left -= effort.spent();
    if (best && question.negative_mass(best->answer) <= slight_negative_mass &&
        (best->summary.error <= options.tolerance || !options.cells.empty()))
      break;
  }
  return question.solution_of(*best);
}

DensitySolution refine_density(DensityPlan plan, const DriftDiffusion& guide, const DensityProblem& problem,
                               const GridOptions& options, const Observer& observer) {
  const double escaping = survey(plan, guide, problem, options);
  const size_t d = guide.dimension();
  DensitySolution solution = escaping < all_escaping
                                 ? refine_density(plan, problem, options, observer)
                                 : DensitySolution{.mean = Vector(d, inf), .covariance = Vector(d * d, inf)};
  solution.runs_away = escaping > 0;
  // Finitely many jumps may truly never cross.
  if (problem.times.empty() && !plan.is_spiky && plan.wells.size() > 1 && !solution.picture.values.empty())
    check_wells_filled(plan, guide, solution.picture);
  return solution;
}

}  // namespace sgdcast
