#include "markov/exact_chain.hpp"

#include "grid/first_grid.hpp"
#include "markov/chain_builder.hpp"
#include "markov/chain_stepper.hpp"
#include "markov/walk.hpp"

namespace sgdcast {
namespace {

// From a point, the first updates are taken exactly, as a cloud, for as long as it stays small.
constexpr double longest_cloud_stage = 40;

class PlainWalk final : public Walk {
 public:
  // `frames`, if given, are told what the jumps spill.
  PlainWalk(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem,
            const Condition& target, const Grid& grid, Effort& effort, Frames* frames = nullptr)
      : chain_(chain),
        history_(history),
        problem_(problem),
        target_(target),
        now_(target),
        grid_(grid),
        frames_(frames),
        builder_(chain, grid, now_, effort, frames != nullptr ? frames->highest() : 0),
        stepper_(
            chain, [this](double rate) { return builder_.build(rate); }, grid, effort),
        cloud_{Matrix(1, problem.start.size()), {1}} {
    cloud_.points.values = problem.start;
  }

  const ChainBuilder& builder() const { return builder_; }
  const Grid& grid() const override { return grid_; }
  double holds_until(double update) const override { return history_.holds_until(update); }
  double settles() const override { return history_.settles(); }
  double short_stretch() const override { return chain_.has_constant_rate() && !target_ ? 0 : 32; }

  bool has_cloud(double update) const override {
    return max_abs(problem_.covariance) == 0 && update <= longest_cloud_stage && builder_.can_advance(cloud_);
  }
  void step_cloud(double update, Span arrived) override { builder_.advance(cloud_, chain_.rate(update), arrived); }
  Vector masses() const override {
    return max_abs(problem_.covariance) == 0
               ? deposit(grid_, cloud_, builder_.width())
               : gaussian_masses(grid_, problem_.start, problem_.covariance, builder_.width());
  }
  void prepare(double first, double last) override {
    builder_.report_spill(masses(), *frames_);
    if (!chain_.has_constant_rate() && chain_.scales_with_rate() && last - first > 1)
      builder_.compress(history_.highest(first));
  }

  void step(double update, double last, Span masses, Span arrived) override {
    stepper_.step(update, last, masses, arrived);
  }
  JumpChain build(double update, bool prunes) override { return builder_.build(history_.rate(update), prunes); }
  void aim(double update) override {
    now_ = target_.motion->at(update);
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

void evolve(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem, double tolerance,
            Frames& frames, Effort& effort) {
  const Condition no_target;
  PlainWalk walk(chain, history, problem, no_target, frames.grid(), effort, &frames);
  const auto record = [&](View masses) {
    walk.builder().report_spill(masses, frames);
    frames.record(masses);
  };
  frames.time_error += walk_through(walk, problem.times, tolerance, effort, record,
                                    [&, unseen = 0.0](double updates, View masses) mutable {
                                      unseen += updates;
                                      if (unseen < 8) return;
                                      unseen = 0;
                                      frames.watch(masses);
                                      walk.builder().report_spill(masses, frames);
                                    });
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

void check_chain_problem(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options) {
  check_grid_problem(chain.dimension(), problem, options);
  if (std::ranges::any_of(problem.times, [](double time) { return time != std::floor(time); }))
    throw OptionError(Option::times, "the times of a chain count updates, and must be whole");
  if (chain.batch() == 0) throw OptionError(Option::model, "a batch needs at least one draw");
  if (problem.times.empty() && !chain.has_constant_rate())
    throw OptionError(Option::times, "an equilibrium needs a rate that does not depend on time");
}

std::unique_ptr<DriftDiffusion> UpdateChain::approximation() const { return std::make_unique<JumpMoments>(*this); }

DensitySolution chain_density(const UpdateChain& chain, const DensityProblem& problem, const GridOptions& options,
                              Wanted wanted, const Observer& observer, bool fields) {
  check_chain_problem(chain, problem, options);
  const RateHistory history(chain, problem.times.empty() ? 1 : problem.times.back() + 1);
  const auto solve = [&](Frames& frames, double tolerance, Effort& effort) {
    if (!problem.times.empty()) return evolve(chain, history, problem, tolerance, frames, effort);
    const Condition no_target;
    const Grid& grid = frames.grid();
    ChainBuilder builder(chain, grid, no_target, effort, frames.highest());
    const JumpChain jumps = builder.build(chain.rate(1));
    const Vector masses =
        stationary_masses(jumps, grid, gaussian_masses(grid, problem.start, problem.covariance, 2), effort);
    if (fields && grid.dimension() > 1) frames.currents = circulation_of(jumps, grid, masses);
    builder.report_spill(masses, frames);
    frames.record(masses);
  };
  constexpr double order = 2.5;
  return refine_density({{{solve, chain.is_discrete() ? 0 : order}}, {}, wanted, true, nullptr, chain.is_discrete()},
                        *chain.approximation(), problem, options, observer);
}

PassageSolution chain_passage(const UpdateChain& chain, const DensityProblem& problem, const Condition& target,
                              const GridOptions& options, const Observer& observer, const Splitting& splitting) {
  check_chain_problem(chain, problem, options);
  const RateHistory history(chain, last_update);
  const auto solve = [&](const Grid& grid, double tolerance, Effort& effort) {
    PlainWalk walk(chain, history, problem, target, grid, effort);
    return walk_to_target(walk, problem.times, target, splitting, tolerance, effort);
  };
  return refine_passage({solve, chain.is_discrete() ? 0 : 2.0, true}, *chain.approximation(), problem, target,
                        splitting, options, observer);
}

}  // namespace sgdcast
