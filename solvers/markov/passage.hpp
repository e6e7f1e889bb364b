#pragma once

#include "grid/targets.hpp"
#include "markov/passage_future.hpp"
#include "markov/tally.hpp"

namespace sgdcast {

/// Builds a PassageLaw as masses are carried forward in time, through one chain after another.
class PassageTracker {
 public:
  /// In `discrete` time, chains give the probabilities of one step. `arrived` is the mass that starts in each
  /// target.
  PassageTracker(const Grid& grid, View times, const Splitting& splitting, double tolerance, bool discrete,
                 View arrived, Effort& effort);

  /// For continuous time up to the last output. Beyond it, and by default, a series or rational steps serve.
  void use(TimeIntegrator integrator) { integrator_ = integrator; }

  double time() const { return now_.time; }
  size_t targets() const { return targets_; }
  /// Records one step of a discrete chain, which the caller took, with the mass that arrived in each target.
  void record_step(View arrived);
  /// The same in continuous time, with the density at the step's end.
  void record(double time, View arrived, double density);
  /// Follows a chain up to a time.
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
  struct Stint;

  /// A smaller change of the survival is too near its rounding to say anything of the density.
  static constexpr double smallest_drop = 1e-8;

  static Sample between(const Sample& a, const Sample& b, double time);
  void reach(const Sample& next);
  void march(const PassageFuture& future, Vector& masses, double until);
  double misfit(const PassageFuture& future, const Sample& middle, const Sample& end, double h) const;
  // These five return whether the law still wants more.
  bool take_updates(const PassageFuture& future, Vector& masses);
  bool take_modes(const Stint& stint);
  bool take_series(const Stint& stint);
  bool take_steps(const Stint& stint, double until, TimeIntegrator integrator);
  bool record_pair(const Stint& stint, const std::array<View, 3>& readings, const Sample& middle, const Sample& end);
  bool ends_exponentially(const PassageFuture& future, View reading);
  /// Fills in the rest of the law, from one mode that holds so much.
  void end_with(double floor, double left, double hazard);
  bool wants_more(double floor) const;

  const Grid& grid_;
  View times_;
  size_t targets_;  ///< That are told apart.
  bool has_fields_;
  Tally tally_;
  double tolerance_;
  bool discrete_;
  Effort& effort_;
  TimeIntegrator integrator_ = TimeIntegrator::automatic;
  Sample now_;
  double elapsed_ = 0;  ///< The integral of the survival so far.
  double last_match_ = inf;
  size_t followed_ = 0;  ///< Chains.
  std::optional<PassageFuture::Scales> scales_;
  std::vector<Sample> marks_;  ///< At times that grow by a tenth or more.
  PassageLaw law_;
};

}  // namespace sgdcast
