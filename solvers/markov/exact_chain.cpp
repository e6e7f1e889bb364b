#include "markov/exact_chain.hpp"

#include <utility>

#include "grid/first_grid.hpp"
#include "markov/chain_stepper.hpp"
#include "markov/passage.hpp"
#include "markov/powers.hpp"

namespace sgdcast {
namespace {

// From a point, the first updates are taken exactly, as a cloud, for as long as it stays small.
constexpr double longest_cloud_stage = 40;
constexpr double short_stretch = 32;  // Of updates at one rate, which are then taken singly.
constexpr double last_update = 1e12;
constexpr double longest_wait = 1e5;  // For the rate to settle.

Cloud point_cloud(View point) {
  Cloud cloud{Matrix(1, point.size()), {1}};
  std::ranges::copy(point, cloud.points.values.begin());
  return cloud;
}

void evolve(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem, double tolerance,
            Frames& frames, Effort& effort) {
  const Grid& grid = frames.grid();
  const Condition no_target;
  ChainBuilder builder(chain, grid, no_target, effort, frames.highest());
  const double end = problem.times.back();
  double time = 0;
  Vector masses = gaussian_masses(grid, problem.start, problem.covariance, builder.width());
  const auto record_if_due = [&] {
    if (frames.count() == problem.times.size() || problem.times[frames.count()] != time) return;
    builder.report_spill(masses, frames);
    frames.record(masses);
  };
  record_if_due();
  Cloud cloud = point_cloud(problem.start);
  while (max_abs(problem.covariance) == 0 && time < std::min(end, longest_cloud_stage) && builder.can_advance(cloud)) {
    builder.advance(cloud, chain.rate(++time));
    masses = deposit(grid, cloud, builder.width());
    record_if_due();
  }
  builder.report_spill(masses, frames);
  if (!chain.has_constant_rate() && chain.scales_with_rate() && end - time > 2)
    builder.compress(history.highest(time + 1));
  ChainStepper stepper(chain, builder, grid, effort);
  const ChainPowers::Watch watch = [&, unseen = 0.0](double updates, View state) mutable {
    unseen += updates;
    if (unseen < 8) return;
    unseen = 0;
    frames.watch(state);
    builder.report_spill(state, frames);
  };
  while (time < end) {
    const double until = std::min(end, history.holds_until(time + 1));
    if (until - time < short_stretch && !chain.has_constant_rate()) {
      stepper.step(++time, end, masses);
      watch(1, masses);
      record_if_due();
      continue;
    }
    ChainPowers powers(builder.build(history.rate(time + 1)), grid, until - time, tolerance, effort);
    while (time < until) {
      const double next = std::min(until, problem.times[frames.count()]);
      frames.time_error += powers.advance(masses, next - std::exchange(time, next), watch);
      record_if_due();
    }
  }
}

// The last update up to which a target stays as it is at this one, wherever a jump from the grid may land.
double target_holds_until(const Condition& target, const Grid& grid, double update) {
  if (!target.motion) return inf;
  Box box = grid.box();
  for (auto& [low, high] : box) std::tie(low, high) = std::pair(2 * low - high, 2 * high - low);
  if (target.motion->changes(box, update, update + 1)) return update;
  if (!target.motion->changes(box, update, last_update)) return inf;
  double same = update + 1;
  for (double other = last_update; other - same > 1;) {
    const double middle = std::floor((same + other) / 2);
    (target.motion->changes(box, update, middle) ? other : same) = middle;
  }
  return same;
}

// Follows one chain for so many updates. What leaves in a long step is split by the flows at its two ends.
void follow(ChainPowers powers, double updates, Vector& masses, PassageTracker& tracker) {
  const JumpChain& jumps = powers.chain();
  const auto flows = [&](View state) {
    return std::array{sum(state), dot(state, jumps.arrive), dot(state, jumps.lost)};
  };
  const double end = tracker.time() + updates;
  powers.advance(masses, updates, [&, before = flows(masses)](double count, View state) mutable {
    const std::array after = flows(state);
    const double arriving = before[1] + after[1];
    const double arrived = arriving == 0 ? 0 : (before[0] - after[0]) * arriving / (arriving + before[2] + after[2]);
    count == 1 ? tracker.record_step(before[1])
               : tracker.record(std::min(end, tracker.time() + count), arrived, after[1]);
    before = after;
  });
}

PassageLaw pass(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem,
                const Condition& target, const Grid& grid, double tolerance, Effort& effort) {
  Condition now = target;
  ChainBuilder builder(chain, grid, now, effort);
  ChainStepper stepper(chain, builder, grid, effort);
  double aimed_until = 0;
  const auto aim = [&](double update) {
    if (update <= aimed_until) return;
    aimed_until = target_holds_until(target, grid, update);
    if (target.motion) now = target.motion->at(update);
    stepper.forget();
  };
  const bool from_point = max_abs(problem.covariance) == 0;
  PassageTracker tracker(grid, problem.times, tolerance, true, 0, effort);
  Cloud cloud = point_cloud(problem.start);
  while (from_point && tracker.time() < longest_cloud_stage && builder.can_advance(cloud)) {
    aim(tracker.time() + 1);
    tracker.record_step(builder.advance(cloud, chain.rate(tracker.time() + 1)));
  }
  Vector masses = from_point ? deposit(grid, cloud, builder.width())
                             : gaussian_masses(grid, problem.start, problem.covariance, builder.width());
  // Single updates are followed for a few windows, or until the rate settles if that is near.
  const double window = problem.times.back();
  for (double budget = 4 * window + 100; !tracker.has_drained(masses); --budget) {
    const double update = tracker.time() + 1;
    aim(update);
    const double until = std::min(aimed_until, history.holds_until(update));
    if (until == inf) return tracker.finish(builder.build(history.rate(update), true), std::move(masses));
    if (budget <= 0 && (aimed_until == update || history.settles() > update + longest_wait + window)) break;
    if (const double updates = until - tracker.time(); updates >= short_stretch) {
      follow({builder.build(history.rate(update)), grid, updates, tolerance / 10, effort}, updates, masses, tracker);
      budget -= std::min(updates, window);
    } else {
      tracker.record_step(stepper.step(update, aimed_until, masses));
    }
  }
  return tracker.close(masses);
}

void check(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options) {
  check_grid_problem(chain.dimension(), problem, options);
  if (std::ranges::any_of(problem.times, [](double time) { return time != std::floor(time); }))
    throw OptionError(Option::times, "the times of a chain count updates, and must be whole");
  if (chain.batch() == 0) throw OptionError(Option::model, "a batch needs at least one draw");
  if (problem.times.empty() && !chain.has_constant_rate())
    throw OptionError(Option::times, "an equilibrium needs a rate that does not depend on time");
}

// The first two moments of the jumps, from a coarse quadrature.
class JumpMoments final : public DriftDiffusion {
 public:
  explicit JumpMoments(const UpdateChain& chain) : chain_(chain), draws_(chain.draws(256, 64)) {}

  size_t dimension() const override { return chain_.dimension(); }
  bool depends_on_time() const override { return !chain_.has_constant_rate(); }

  void coefficients(double time, View points, Span drift, Span diffusion) const override {
    const size_t d = dimension();
    const size_t count = points.size() / d;
    const double rate = chain_.rate(std::floor(time) + 1);
    Matrix jumps(d, draws_.weights.size());
    Vector state(d);
    Vector weighted(jumps.columns);
    for (size_t p = 0; p < count; ++p) {
      for (size_t i = 0; i < d; ++i) state[i] = points[i * count + p];
      draws_.fill(rate, state, jumps.values);
      for (size_t i = 0; i < d; ++i) {
        std::ranges::transform(jumps.row(i), draws_.weights, weighted.begin(), std::multiplies());
        drift[i * count + p] = sum(weighted);
        for (size_t j = 0; j < d; ++j)
          diffusion[(i * d + j) * count + p] =
              (dot(weighted, jumps.row(j)) +
               (chain_.batch() - 1) * drift[i * count + p] * dot(draws_.weights, jumps.row(j))) /
              (2 * chain_.batch());
      }
    }
  }

 private:
  const UpdateChain& chain_;
  Draws draws_;
};

}  // namespace

std::unique_ptr<DriftDiffusion> UpdateChain::approximation() const { return std::make_unique<JumpMoments>(*this); }

DensitySolution chain_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options,
                              Wanted wanted, const Observer& observer) {
  check(chain, problem, options);
  const RateHistory history(chain, problem.times.empty() ? 1 : problem.times.back() + 1);
  const auto solve = [&](Frames& frames, double tolerance, Effort& effort) {
    if (!problem.times.empty()) return evolve(chain, history, problem, tolerance, frames, effort);
    const Condition no_target;
    const Grid& grid = frames.grid();
    ChainBuilder builder(chain, grid, no_target, effort, frames.highest());
    const Vector masses = stationary_masses(builder.build(chain.rate(1)), grid,
                                            gaussian_masses(grid, problem.start, problem.covariance, 2), effort);
    builder.report_spill(masses, frames);
    frames.record(masses);
  };
  constexpr double order = 2.5;
  return refine_density({{{solve, chain.is_discrete() ? 0 : order}}, {}, wanted, true, nullptr, chain.is_discrete()},
                        *chain.approximation(), problem, options, observer);
}

PassageSolution chain_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                              const GridOptions& options, const Observer& observer) {
  check(chain, problem, options);
  const RateHistory history(chain, last_update);
  const auto solve = [&](const Grid& grid, double tolerance, Effort& effort) {
    return pass(chain, history, problem, target, grid, tolerance, effort);
  };
  return refine_passage({solve, chain.is_discrete() ? 0 : 2.0, true}, *chain.approximation(), problem, target, options,
                        observer);
}

}  // namespace sgdcast
