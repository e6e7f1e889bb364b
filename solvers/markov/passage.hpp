#pragma once

#include "grid/scout.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

constexpr std::array<double, 5> quantile_levels{0.1, 0.25, 0.5, 0.75, 0.9};

/// The law of the passage time on one grid.
struct PassageLaw {
  Vector survival;  ///< At the output times.
  Vector density;
  double peak = 0;  ///< Of the density, at any time.
  double mean_time = inf;
  double hit_probability = 0;
  double miss = 1;             ///< One minus that, with its small digits.
  double arriving_mean = inf;  ///< The mean time of the runs that do arrive.
  std::array<double, quantile_levels.size()> quantiles{inf, inf, inf, inf, inf};
  double tail_error = 0;    ///< Of the mean time, relative, from extrapolating the far future.
  bool sees_target = true;  ///< False if the grid is too coarse to tell.
  bool is_complete = true;  ///< False if the far future could not be followed to its end.
};

/// Builds a PassageLaw as masses are carried forward in time, through one chain after another.
class PassageTracker {
 public:
  /// In `discrete` time, chains give the probabilities of one step. `arrived` is the mass that starts in the target.
  PassageTracker(const Grid& grid, View times, double tolerance, bool discrete, double arrived, Effort& effort);

  /// For continuous time up to the last output. Beyond it, and by default, steps are rational.
  void use(TimeIntegrator integrator) { integrator_ = integrator; }

  double time() const { return now_.time; }
  /// Records one step of a discrete chain, which the caller took.
  void record_step(double arrived);
  /// Follows a continuous chain up to a time.
  void follow(const JumpChain& chain, Vector& masses, double until);

  /// Follows the chain for ever. The mean time and the hit probability come from the backward equation.
  PassageLaw finish(const JumpChain& chain, Vector masses);
  /// Whether what is left can no longer change the answer, if it arrives about as fast as the rest has.
  bool has_drained(View masses) const;
  /// Ends without a last chain. A small rest that falls as a power of time, or faster, is extrapolated.
  PassageLaw close(View masses);

 private:
  struct Sample {
    double time;
    double survival;
    double density;
  };
  struct Future;

  static Sample between(const Sample& a, const Sample& b, double time);
  void reach(const Sample& next);
  void step(const JumpChain& chain, Vector& masses);
  void march(const Future& future, Vector& masses, double until);
  bool ends_exponentially(const Future& future, View masses);
  bool wants_more(double floor) const;

  const Grid& grid_;
  View times_;
  double tolerance_;
  bool discrete_;
  Effort& effort_;
  TimeIntegrator integrator_ = TimeIntegrator::automatic;
  Sample now_;
  double elapsed_ = 0;  ///< The integral of the survival so far.
  double last_match_ = inf;
  std::vector<Sample> marks_;  ///< At times that grow by a tenth or more.
  PassageLaw law_;
};

/// One way to find the law on a given grid, with an error from time stepping well below the tolerance.
struct PassageScheme {
  std::string method;
  std::function<PassageLaw(const Grid& grid, double tolerance, Effort& effort)> solve;
  double order = 2;  ///< See `refinement_error`.
  bool discrete = false;
};

/// Chooses and widens the bounds, refines to the tolerance, and returns one group with its warnings. `model` is only
/// used to guess the bounds.
Result refine_passage(const PassageScheme& scheme, const DriftDiffusion& model, const DensityProblem& problem,
                      const Condition& target, const GridOptions& options, const Observer& observer);

/// The contract's variables.
Group passage_group(const PassageLaw& law, View times);

}  // namespace sgdcast
