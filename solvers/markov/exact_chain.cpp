#include "markov/exact_chain.hpp"

#include "grid/first_grid.hpp"
#include "grid/line.hpp"
#include "markov/chain_builder.hpp"
#include "markov/chain_lattice.hpp"
#include "markov/chain_stepper.hpp"
#include "markov/comb.hpp"
#include "markov/jump_moments.hpp"
#include "markov/later_chain.hpp"
#include "markov/plane_passage.hpp"
#include "markov/plane_plan.hpp"
#include "markov/preview.hpp"
#include "markov/walk.hpp"
#include "refine/relay.hpp"
#include "refine/stages.hpp"

namespace sgdcast {
namespace {

// From a point, the first updates are taken exactly, as a cloud, for as long as it stays small.
constexpr double longest_cloud_stage = 40;
constexpr int most_carried = 4;  // Updates that cost less with no matrix.
constexpr double low_order = 2.5;
constexpr double plane_order = 4;  // That of the quadrature's error is far below the weights'.
constexpr size_t scouting_draws = 64;
constexpr double rough_effort = 0.45;  // The share of the work limit for each stage of a rough law.
constexpr double rare_share = 0.1;     // Of the tolerance, for the draws that are left out of all updates together.

Cloud point_cloud(const Vector& state) {
  Cloud cloud{Matrix(1, state.size()), {1}};
  cloud.points.values = state;
  return cloud;
}

// `cloud` is what has become of a start that is a point.
Vector start_masses(const Grid& grid, const DensityProblem& problem, const Cloud& cloud, size_t width) {
  return max_abs(problem.covariance) == 0 ? deposit(grid, cloud, width)
                                          : gaussian_masses(grid, problem.start, problem.covariance, width);
}

class PlainWalk final : public Walk {
 public:
  // `frames`, if given, are told what the jumps spill.
  PlainWalk(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem,
            const Condition& target, const Grid& grid, Effort& effort, Frames* frames = nullptr,
            const ChainNeeds& needs = {})
      : chain_(chain),
        history_(history),
        problem_(problem),
        target_(target),
        now_(target),
        grid_(grid),
        frames_(frames),
        builder_(chain, grid, now_, effort, needs),
        stepper_(
            chain, [this](double rate) { return builder_.build_for_steps(rate); }, grid, effort),
        cloud_(point_cloud(problem.start)) {}

  const ChainBuilder& builder() const { return builder_; }
  const Grid& grid() const override { return grid_; }
  double holds_until(double update) const override { return history_.holds_until(update); }
  double settles() const override { return history_.settles(); }
  double short_stretch() const override {
    if (!chain_.has_constant_rate() || target_) return 32;
    return builder_.carries() ? most_carried : 0;
  }

  bool has_cloud(double update) const override {
    return max_abs(problem_.covariance) == 0 && update <= longest_cloud_stage && builder_.can_advance(cloud_);
  }
  void step_cloud(double update, Span arrived) override { builder_.advance(cloud_, chain_.rate(update), arrived); }
  Vector masses() const override {
    if (frames_ != nullptr && !frames_->start.empty()) return frames_->start;
    return start_masses(grid_, problem_, cloud_, builder_.width());
  }
  void prepare(double first, double last) override {
    builder_.report_spill(masses(), *frames_);
    if (!chain_.has_constant_rate() && chain_.scales_with_rate() && last - first > 1)
      builder_.compress(history_.highest(first));
  }

  void step(double update, double last, Span masses, Span arrived) override {
    if (builder_.carries() && !stepper_.would_serve(update, last, most_carried))
      return builder_.carry(chain_.rate(update), masses);
    stepper_.step(update, last, masses, arrived);
  }
  JumpChain build(double update, bool prunes) override {
    return prunes ? builder_.build(history_.rate(update), true) : builder_.build_for_steps(history_.rate(update));
  }
  void aim(double update) override {
    now_ = target_.motion->at(update);
    builder_.aim();
    stepper_.forget();
  }

 private:
  const UpdateChain& chain_;
  const RateHistory& history_;
  const DensityProblem& problem_;
  const Condition& target_;
  Condition now_;
  const Grid& grid_;
  Frames* frames_;
  ChainBuilder builder_;
  ChainStepper stepper_;
  Cloud cloud_;
};

Occupancy evolve(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem,
                 const ChainNeeds& needs, double tolerance, Frames& frames, Effort& effort) {
  const Condition no_target;
  PlainWalk walk(chain, history, problem, no_target, frames.grid(), effort, &frames, needs);
  Occupancy seen(frames.grid());
  if (needs.is_plane) seen.see(walk.masses());
  const auto record = [&](View masses) {
    if (needs.is_plane) seen.see_frame(masses);
    walk.builder().report_spill(masses, frames);
    frames.record(masses);
  };
  frames.time_error += walk_through(walk, problem.times, tolerance, effort, record,
                                    [&, unseen = 0.0](double updates, View masses) mutable {
                                      if (needs.is_plane) seen.see(masses);
                                      unseen += updates;
                                      if (unseen < 8) return;
                                      unseen = 0;
                                      frames.watch(masses);
                                      walk.builder().report_spill(masses, frames);
                                    });
  return seen;
}

// Half the mean of w_i w'_j - w_j w'_i.
Currents circulation_of(const JumpChain& chain, const Grid& grid, View masses) {
  const size_t d = grid.dimension();
  const Vector points = grid.points();
  Matrix jumps(d, grid.size());
  for (size_t i = 0; i < d; ++i) {
    chain.backward(View(points).subspan(i * grid.size(), grid.size()), jumps.row(i));
    std::ranges::transform(jumps.row(i), masses, jumps.row(i).begin(), std::multiplies());
  }
  Currents currents;
  currents.set_circulation(grid, masses, jumps);
  return currents;
}

JumpMoments scout_of(const UpdateChain& chain) { return {chain, scouting_draws, JumpMoments::About::mean}; }

// Empty if there are many.
Vector few_rates(const RateHistory& history, double last) {
  constexpr size_t few = 16;
  Vector rates;
  for (double update = 1; update <= last && rates.size() <= few; update = history.holds_until(update) + 1)
    rates.push_back(history.rate(update));
  return rates.size() <= few ? rates : Vector();
}

Box walls_of(const GridOptions& options) { return options.walls.empty() ? Box() : options.bounds; }

bool is_plane(const UpdateChain& chain, Wanted wanted) {
  return chain.dimension() == 2 && !chain.is_discrete() && wanted != Wanted::moments;
}

// Mass from a coarse cell lands as a comb of draws, which the finest cells must not show at any output time.
double thickening_for(const Axis& axis, const DriftDiffusion& guide, View times) {
  constexpr double span = 16;  // Of the draws, in deviations.
  constexpr double most = 8;
  const Vector widths = axis.widths();
  const auto finest = std::ranges::min_element(widths);
  const Vector place{axis.at(finest - widths.begin())};
  double jump = 0;
  for (const double time : times) {
    if (time > 0) jump = std::max(jump, std::sqrt(2 * Line{guide, 0, place, time - 1}.at(place).second[0]));
  }
  return std::clamp(lattice_density * span * jump / *finest / axis.cells, 1.0, most);
}

// All output times on one grid.
DensitySolution stage_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options,
                              Wanted wanted, const Observer& observer, bool fields, const Roughness& roughness = {},
                              const std::optional<Lap>& lap = {}) {
  const bool settles = problem.times.empty();
  const double end = settles ? inf : problem.times.back();
  const RateHistory history(chain, settles ? 1 : end + 1);
  ChainNeeds needs{.is_plane = is_plane(chain, wanted),
                   .rarest = rarest_draw(rare_share * options.tolerance, end),
                   .walls = walls_of(options)};
  const PlanePlan plane =
      needs.is_plane ? plane_plan(chain, scout_of(chain), problem, roughness, options.tolerance) : PlanePlan();
  needs.turns = plane.turns;
  const auto solve = [&](Frames& frames, double tolerance, Effort& effort) {
    needs.power = frames.highest();
    if (needs.is_plane) {
      needs.draws = plane.draws(frames.grid());
      needs.weights = plane.weights(frames.grid());
    }
    if (chain.dimension() == 1 && !chain.is_discrete() && !chain.has_constant_rate())
      needs.thickening = thickening_for(frames.grid().axes[0], scout_of(chain), problem.times);
    if (!settles) {
      if (needs.foreseen) needs.foreseen = needs.foreseen->on(frames.grid());
      Occupancy seen = evolve(chain, history, problem, needs, tolerance, frames, effort);
      if (needs.is_plane) needs.foreseen = std::move(seen);
      return;
    }
    const Condition no_target;
    const Grid& grid = frames.grid();
    ChainBuilder builder(chain, grid, no_target, effort, needs);
    const JumpChain jumps = builder.build(chain.rate(1));
    const Vector masses =
        stationary_masses(jumps, grid, gaussian_masses(grid, problem.start, problem.covariance, 2), effort);
    if (fields && grid.dimension() > 1) frames.currents = circulation_of(jumps, grid, masses);
    builder.report_spill(masses, frames);
    frames.record(masses);
  };
  const bool is_singular = end <= roughness.spiky;
  const double order = chain.is_discrete() ? 0 : needs.is_plane && !is_singular ? plane_order : low_order;
  const std::unique_ptr<DriftDiffusion> guide = chain.approximation();
  DensityPlan plan{.schemes = {{solve, order}},
                   .wanted = wanted,
                   .of_chain = guide.get(),
                   .is_spiky = chain.is_discrete(),
                   .is_singular = is_singular,
                   .stand_in = std::bind_front(lattice_for, std::cref(chain), few_rates(history, settles ? 1 : end),
                                               std::cref(problem), std::cref(options)),
                   .lap = lap,
                   .bulk = plane.bulk,
                   .effort_share = end <= roughness.sharp ? rough_effort : 1};
  if (!problem.regions.empty()) plan.hidden = std::bind_front(&Comb::region_error, Comb(chain, history, problem));
  // The chain's own approximation may be dear. It finds far wells, which a few updates do not reach.
  if (end <= roughness.sharp) return refine_density(std::move(plan), scout_of(chain), problem, options, observer);
  return refine_density(std::move(plan), *guide, problem, options, observer);
}

}  // namespace

void check_chain_problem(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options) {
  check_grid_problem(chain.dimension(), problem, options);
  if (std::ranges::any_of(problem.times, [](double time) { return time != std::floor(time); }))
    throw OptionError(Option::times, "the times of a chain count updates, and must be whole");
  if (chain.batch() == 0) throw OptionError(Option::model, "a batch needs at least one draw");
  if (problem.times.empty() && !chain.has_constant_rate())
    throw OptionError(Option::times, "an equilibrium needs a rate that does not depend on time");
}

DensitySolution chain_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options,
                              Wanted wanted, const Observer& observer, bool fields) {
  check_chain_problem(chain, problem, options);
  if (chain.dimension() == 1 && !chain.is_discrete() && wanted == Wanted::all) {
    return relayed(scout_of(chain), problem, options, Ends::whole,
                   [&](const DensityProblem& part, const GridOptions& own, const std::optional<Lap>& lap) {
                     const LaterChain later(chain, lap ? lap->from : 0);
                     return stage_density(lap && lap->start ? later : chain, part, own, wanted, observer, fields, {},
                                          lap);
                   });
  }
  if (!is_plane(chain, wanted) || problem.times.empty() || !options.cells.empty())
    return stage_density(chain, problem, options, wanted, observer, fields);
  const Roughness roughness = early_roughness(chain, problem);
  std::vector<DensitySolution> stages;
  DensityProblem stage = problem;
  for (const Vector& times : plane_stages(scout_of(chain), problem, roughness)) {
    stage.times = times;
    stages.push_back(stage_density(chain, stage, options, wanted, observer, fields, roughness));
  }
  return joined(std::move(stages), problem, options);
}

PassageSolution chain_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                              const GridOptions& options, const Observer& observer, const Splitting& splitting) {
  check_chain_problem(chain, problem, options);
  const RateHistory history(chain, last_update);
  std::optional<PlanePassage> plane;
  const auto needs_on = [&](const Grid& grid) {
    ChainNeeds needs{.is_plane = plane.has_value(), .labels = splitting.targets.size(), .walls = walls_of(options)};
    if (!plane) return needs;
    if (!target.motion) needs.start = start_masses(grid, problem, point_cloud(problem.start), PlaneSpread::width);
    plane->add_needs(grid, needs);
    return needs;
  };
  const Vector rates = few_rates(history, last_update);
  const Comb comb(chain, history, problem);
  const auto solve = [&](const Grid& asked, double tolerance, Effort& effort) {
    const Grid grid = lattice_for(chain, rates, problem, options, asked, effort);
    PlainWalk walk(chain, history, problem, target, grid, effort, nullptr, needs_on(grid));
    PassageLaw law = walk_to_target(walk, problem.times, target, splitting, tolerance, effort);
    law.hidden = comb.passage_error(grid, law, problem.times);
    if (plane) law.order = walk.builder().keeps_kink() ? 1 : plane->order();
    return law;
  };
  PassageScheme scheme{solve, chain.is_discrete() ? 0 : 2.0, true};
  scheme.meets_thin_targets = !chain.is_discrete() && chain.dimension() < 3;
  const std::unique_ptr<DriftDiffusion> guide = chain.approximation();
  if (chain.dimension() == 1 && !chain.is_discrete() && !target.motion)
    scheme.graded = [&](Grid grid, Effort& /*effort*/) { return graded_to_edges(std::move(grid), *guide, target); };
  if (is_plane(chain, Wanted::all)) {
    scheme.order = plane_order;
    scheme.least_order = 2;
    scheme.rough = [&](const PassageGrid& first) {
      plane.emplace(chain, target, problem.start, first.goal, !options.cells.empty());
      if (!options.cells.empty()) return first.grid;
      const bool may_cut = options.bounds.empty() && !splitting.fields;
      return plane->rough(may_cut ? short_of_target(first.grid, first.core, target) : first.grid);
    };
    scheme.graded = [&](Grid grid, Effort& effort) {
      if (!plane) return grid;
      Preview seen;
      if (!target.motion && !splitting.fields) {
        const ChainNeeds needs = needs_on(grid);
        seen =
            preview(ChainBuilder(chain, grid, target, effort, needs).build(chain.rate(1)), grid, needs.start, effort);
      }
      const bool shows_all = chain.has_constant_rate() && splitting.targets.size() < 2;
      return plane->graded(std::move(grid), seen, shows_all ? rare_share * options.tolerance : 0);
    };
  }
  return refine_passage(scheme, *guide, problem, target, splitting, options, observer);
}

}  // namespace sgdcast
