#pragma once

#include "ensemble/step_bias.hpp"
#include "questions/method.hpp"

namespace sgdcast {

/// Real runs of a small model: its learning rule, or the paths of a typed diffusion with a time step that is found
/// here.
class StateRuns {
 public:
  /// `distance` is that to the target, if there is one. The setup must outlive it.
  explicit StateRuns(const Setup& setup, double distance = inf);

  double step() const { return step_; }
  /// The time by which runs have settled about their start.
  double relaxation_time() const { return relaxation_time_; }
  const Start& start() const { return start_; }
  std::shared_ptr<const StochasticProcess> process(const Start& start, double end) const {
    return process(start, end, {step_});
  }
  Cost cost(double steps) const;

  /// Unless the step is given, shortens it until it resolves the coefficients where paths go up to `end`, and its
  /// `bias` is below one standard error. Throws SolverError if the runs would then take too long.
  void settle_step(double end, const std::function<double(const StepPair&)>& bias, const Observer& observer);

  /// Calls `run`, and again with a shorter step for as long as the step is unstable and may be changed.
  template <class Run>
  auto stably(double end, const Run& run) {
    while (true) {
      try {
        return run();
      } catch (const UnstableStep&) {
        if (setup_.settings.time_step) throw;
        shorten(step_ / 2, end);
      }
    }
  }

 private:
  std::shared_ptr<const StochasticProcess> process(const Start& start, double end, Stepping stepping) const;
  void shorten(double step, double end);

  const Setup& setup_;
  Start start_;
  std::shared_ptr<const DiffusionView> view_;
  double step_ = 1;
  double first_step_ = 1;
  double relaxation_time_ = 0;
};

/// The row for one of the questions about a small state.
Method state_simulation_row(const QuestionKind& question, void (*solve)(const Task&), Cost (*cost)(const Setup&));

/// Of runs that end themselves. Beside a grid, which they check, they are worth a longer wait than others.
Cost open_runs_cost(const Setup& setup);
constexpr double patience_beside_grids = 10;

Method passage_simulation_row();

}  // namespace sgdcast
