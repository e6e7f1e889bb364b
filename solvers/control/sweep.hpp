#pragma once

#include <array>

#include "control/knots.hpp"
#include "control/radau.hpp"
#include "control/schemes.hpp"
#include "core/schedule.hpp"

namespace sgdcast {

struct Spacing {
  /// A step times the fastest rate is at most this. 0 asks for a discrete system's own steps, and inf for the stops
  /// alone.
  double fineness = 0;
  double accuracy = 0;       ///< If positive, a step's relative error is at most this too, and steps may be implicit.
  bool is_implicit = false;  ///< For the stops alone.
  /// The fast rates are real, and in proportion to the first control. Steps then shorten towards the end.
  bool has_real_rates = false;
  double stabilised = 0;  ///< With real rates: the share of their usual steps that stabilised schemes may take.
};

/// A function of the last state under a fixed discretisation, and its exact gradient by the knots' values.
///
/// A continuous system takes classical Runge-Kutta steps, or implicit ones if they are cheaper, and the adjoint is that
/// of those steps. A discrete system takes its own, or strides over many of them at once by a Runge-Kutta rule made for
/// sums. If the states do not fit in 160 MB, they are recomputed from checkpoints.
class Sweep {
 public:
  using Function = std::function<double(View state, Span gradient)>;
  /// Called where each step ends, from the last back to node 0, the start.
  using Visitor = std::function<void(size_t node, View state, View costate)>;

  /// Steps end at every knot and every one of `stops`, and are spaced for the path that these knots give.
  /// A discrete system strides only if the fineness is positive, which is right if it is
  /// smooth in time, and only if that saves work. The system must outlive the sweep.
  Sweep(ControlledSystem& system, Function function, const Knots& knots, double end, View stops, Spacing spacing,
        const Observer& observer);

  size_t steps() const { return steps_; }
  /// As many as the classical rule would need in their place.
  double classical_steps() const { return steps_ + saved_steps_; }
  bool is_implicit() const { return is_implicit_; }
  /// Rough count of arithmetic for one gradient.
  double cost() const { return 3.5 * evaluations_ * system_.cost(); }
  /// Where the steps end; empty for a discrete system without strides.
  const Vector& mesh() const { return mesh_; }

  /// For each interval between knots, the longest step or stride times the fastest rate there; empty if the mesh is.
  const Vector& loads() const { return loads_; }
  /// The value at the knots that chose the steps, before any others are evaluated.
  double first_value(const Knots& knots) { return last_.empty() ? evaluate(knots.values, {}) : last_value(); }
  /// The state at the end of the latest pass.
  const Vector& last() const { return last_; }
  /// The largest size of each component while the steps were chosen.
  const Vector& peaks() const { return peaks_; }

  /// inf if the state leaves every bound. `gradient` may be empty, and is left alone unless the value is below
  /// `ceiling`.
  double evaluate(View values, Span gradient, const Visitor& visit = {}, double ceiling = inf);

  /// After a gradient: the mean of |costate . rhs| over time.
  double hamiltonian() const { return sum(activity_) / time(steps_); }
  /// And its integral over each interval between knots.
  const Vector& activity() const { return activity_; }
  /// Keeps the costates at `times`, which must be among the stops. Both arguments must outlive it.
  Visitor record_costates(View times, Matrix& costates) const;
  static constexpr size_t widest_record = 10'000;  ///< Components of a costate that are kept.

 private:
  struct Place {
    size_t knot;
    double share;  ///< Of the next knot.
  };

  /// Stage s is taken at times[s], and offsets[s] along the stage before.
  struct Step {
    size_t stages;
    std::array<double, 4> times, offsets, weights;
  };

  static constexpr size_t largest_record = 20'000'000;

  void choose_steps(const Knots& knots, double end, View stops, Spacing spacing);
  /// False if it would have over `most` steps.
  bool choose_mesh(const Knots& knots, double end, View stops, Spacing spacing, double most);
  double fastest_rate(const Knots& knots, Piece piece, View x, Vector& probe, double so_far, bool averages);
  /// Of the last step, from the state `before`, relative to the state.
  double step_error(View values, View before, View after);
  Step step_at(size_t step) const;
  /// inf if the state has left every bound. It leaves the function's gradient in `costate_`.
  double last_value();
  double time(size_t step) const { return mesh_.empty() ? step : mesh_[step]; }
  Place place(double time) {
    while (cursor_ + 2 < times_.size() && time > times_[cursor_ + 1]) ++cursor_;
    while (cursor_ > 0 && time < times_[cursor_]) --cursor_;
    if (times_.size() == 1) return {0, 0};
    return {cursor_, std::clamp((time - times_[cursor_]) / (times_[cursor_ + 1] - times_[cursor_]), 0.0, 1.0)};
  }
  void set_controls(View values, Place place);
  RadauStep radau_step(Piece piece, View values);
  void add_gradient(Place at, View by_controls, Span gradient) const;
  /// The states that a step records.
  size_t stages(size_t step) const {
    return mesh_.empty() ? 1 : std::max<size_t>(4, schemes_.empty() ? 0 : schemes_[step]);
  }
  /// Null if the step has another scheme.
  const ChebyshevScheme* chebyshev_at(size_t step) const;
  void chebyshev_forward(const ChebyshevScheme& scheme, Piece piece, View values, Span x, double* record);
  void chebyshev_backward(const ChebyshevScheme& scheme, Piece piece, View values, const double* record, Span gradient);
  /// Returns its cost, in evaluations of the system.
  double step_forward(size_t step, View values, Span x, double* record);
  void step_backward(size_t step, View values, const double* record, Span gradient);

  ControlledSystem& system_;
  Function function_;
  const Observer& observer_;
  Vector times_, mesh_, loads_, activity_;
  /// Of each step: one of `schemes`, or past them the stages of a Chebyshev scheme. Empty if all are classical.
  std::vector<unsigned char> schemes_;
  size_t width_, steps_ = 0;
  bool is_discrete_;
  bool is_implicit_ = false;
  double saved_steps_ = 0;
  double evaluations_ = 0;     ///< Of the right-hand side in one pass.
  bool has_diverged_ = false;  ///< While the steps were chosen.
  size_t cursor_ = 0;
  double work_ = 0;
  Vector start_, controls_, by_controls_, rate_, sum_, costate_, seed_, move_, earlier_, peaks_, last_, records_;
  Vector recorded_;  ///< The knots' values of which `records_` and `last_` hold the whole pass, if there are any.
};

}  // namespace sgdcast
