#include "markov/exact_chain.hpp"

#include "grid/first_grid.hpp"
#include "markov/chain_stepper.hpp"
#include "markov/passage.hpp"

namespace sgdcast {
namespace {

// From a point, the first updates are taken exactly, as a cloud, for as long as it stays small.
constexpr double longest_cloud_stage = 40;
constexpr double last_update = 1e12;
constexpr double longest_wait = 1e5;  // For the rate to settle.

Cloud point_cloud(View point) {
  Cloud cloud{Matrix(1, point.size()), {1}};
  std::ranges::copy(point, cloud.points.values.begin());
  return cloud;
}

void evolve(const UpdateChain& chain, const DensityProblem& problem, Frames& frames, Effort& effort) {
  const Grid& grid = frames.grid();
  const Condition no_target;
  ChainBuilder builder(chain, grid, no_target, effort);
  const double end = problem.times.back();
  double time = 0;
  const auto is_due = [&] { return frames.count() < problem.times.size() && problem.times[frames.count()] == time; };
  Vector masses = gaussian_masses(grid, problem.start, problem.covariance, builder.width());
  if (is_due()) frames.record(masses);
  Cloud cloud = point_cloud(problem.start);
  while (max_abs(problem.covariance) == 0 && time < std::min(end, longest_cloud_stage) && builder.can_advance(cloud)) {
    builder.advance(cloud, chain.rate(++time));
    masses = deposit(grid, cloud, builder.width());
    if (is_due()) frames.record(masses);
  }
  if (!chain.has_constant_rate() && chain.scales_with_rate() && end - time > 2) {
    double highest = 0;
    for (int k = 0; k <= 1000; ++k)
      highest = std::max(highest, chain.rate(time + 1 + std::floor((end - time - 1) * k / 1000)));
    builder.compress(highest);
  }
  ChainStepper stepper(chain, builder, grid, effort);
  for (bool settled = false; time < end;) {
    if (settled) {
      time = problem.times[frames.count()];
    } else {
      stepper.step(++time, end, masses);
      if (std::fmod(time, 8) == 0) {
        frames.watch(masses);
        settled = chain.has_constant_rate() && sum_abs(stepper.change()) < 1e-9 / (end - time) + 1e-15;
      }
    }
    if (is_due()) frames.record(masses);
  }
}

// An update from which the rate no longer changes, or all its steps together no longer matter; and the rate from then.
std::pair<double, double> settling(const UpdateChain& chain) try {
  Vector times{1};
  while (times.back() < last_update) times.push_back(std::ceil(1.03 * times.back()));
  double highest = 0;
  for (const double time : times) highest = std::max(highest, time < longest_wait ? chain.rate(time) : 0);
  const auto rate = [&](double time) { return chain.rate(time) * time > 1e-6 * highest ? chain.rate(time) : 0; };
  const double last = rate(times.back());
  const auto changing = std::find_if(times.rbegin(), times.rend(), [&](double time) { return rate(time) != last; });
  return {changing == times.rend() ? 0 : changing == times.rbegin() ? inf : *changing.base(), last};
} catch (const InputError&) {  // The rate is not defined for ever.
  return {inf, 0};
}

PassageLaw pass(const UpdateChain& chain, const DensityProblem& problem, const Condition& target, const Grid& grid,
                double tolerance, Effort& effort) {
  ChainBuilder builder(chain, grid, target, effort);
  const bool from_point = max_abs(problem.covariance) == 0;
  PassageTracker tracker(grid, problem.times, tolerance, true, 0, effort);
  Cloud cloud = point_cloud(problem.start);
  while (from_point && tracker.time() < longest_cloud_stage && builder.can_advance(cloud)) {
    tracker.record_step(builder.advance(cloud, chain.rate(tracker.time() + 1)));
  }
  Vector masses = from_point ? deposit(grid, cloud, builder.width())
                             : gaussian_masses(grid, problem.start, problem.covariance, builder.width());
  if (chain.has_constant_rate()) return tracker.finish(builder.build(chain.rate(1), true), std::move(masses));

  ChainStepper stepper(chain, builder, grid, effort);
  const auto [settles, last_rate] = settling(chain);
  const double window = problem.times.back();
  const double last = settles < longest_wait + window ? std::max(settles, window) : 4 * window + 100;
  while (tracker.time() < last && !tracker.has_drained(masses))
    tracker.record_step(stepper.step(tracker.time() + 1, last, masses));
  if (tracker.time() >= std::max(settles, window))
    return tracker.finish(builder.build(last_rate, true), std::move(masses));
  return tracker.close(masses);
}

void check(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options) {
  check_grid_problem(chain.dimension(), problem, options);
  if (std::ranges::any_of(problem.times, [](double time) { return time != std::floor(time); }))
    throw OptionError(Option::times, "the times of a chain count updates, and must be whole");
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
        for (size_t j = 0; j < d; ++j) diffusion[(i * d + j) * count + p] = dot(weighted, jumps.row(j)) / 2;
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
                              bool knows_moments, const Observer& observer) {
  check(chain, problem, options);
  const auto solve = [&](Frames& frames, double /*time_tolerance*/, Effort& effort) {
    if (!problem.times.empty()) return evolve(chain, problem, frames, effort);
    const Condition no_target;
    const Grid& grid = frames.grid();
    const JumpChain jumps = ChainBuilder(chain, grid, no_target, effort).build(chain.rate(1));
    frames.record(stationary_masses(jumps, grid, gaussian_masses(grid, problem.start, problem.covariance, 2), effort));
  };
  constexpr double order = 2.5;
  return refine_density({{{solve, chain.is_discrete() ? 0 : order}}, {}, knows_moments}, *chain.approximation(),
                        problem, options, observer);
}

PassageSolution chain_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                              const GridOptions& options, const Observer& observer) {
  check(chain, problem, options);
  const auto solve = [&](const Grid& grid, double tolerance, Effort& effort) {
    return pass(chain, problem, target, grid, tolerance, effort);
  };
  return refine_passage({solve, chain.is_discrete() ? 0 : 2.0, true}, *chain.approximation(), problem, target, options,
                        observer);
}

}  // namespace sgdcast
