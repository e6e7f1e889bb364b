#pragma once

#include "control/coordinates.hpp"
#include "control/merit.hpp"

namespace sgdcast {

struct Candidate {
  Knots knots;
  Merit merit;
  double value = inf;
  double size = 1;  ///< Against which changes of the value are judged.
  double hamiltonian = 0;
  double residual = inf;  ///< The largest at any knot.
  double promised = inf;  ///< By the gradient, relative to the size.
  Vector mesh;
  Vector activity;           ///< See `Sweep::activity`.
  Vector last;               ///< The state at the end.
  bool is_implicit = false;  ///< Of the steps of the mesh.
  bool is_exhausted = false;
  Secants secants;                         ///< Of the latest search.
  std::optional<Coordinates> coordinates;  ///< In which it moved, if it took logarithms.
};

/// Improves schedules on their own knots, and keeps count of the work. Its arguments must outlive it.
class Descent {
 public:
  /// With `may_stride`, see `find_schedule`.
  Descent(ControlledSystem& own_system, double own_end, const ScheduleOptions& own_options, const Observer& outer,
          bool may_stride);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;

  Candidate candidate(Knots knots) const { return {std::move(knots), {system, options}}; }
  /// On the steps that a search from there would take, or on this share of their length. The merit must outlive it.
  Sweep sweep_for(const Knots& knots, const Merit& merit, double share = 1) const;
  /// To check a search with logarithms: on steps more accurate than its own, which also end at `times`.
  Sweep finer_sweep(const Knots& knots, const Merit& merit, View times) const;
  /// Makes those the steps of all further searches. False if they are fine enough for anything, or the work has run
  /// out.
  bool takes_finer_steps();
  /// How uncertain the logarithm of the objective is, at this value.
  double rounding(double value) const { return 10 * options.floor / std::exp(value); }
  double updates(const Sweep& sweep) const { return system.is_discrete() ? end : sweep.classical_steps(); }

  /// Searches on frozen steps, and again on new ones for as long as the schedule has outgrown them.
  ///
  /// A short stretch of the schedule moves the objective by less than its rounding, but still shows in the gradient.
  /// With `by_gradient`, changes of the objective are therefore taken from the gradient, by the trapezoid rule.
  Candidate polish(Candidate candidate, double tolerance, size_t evaluations, bool by_gradient = false);

  /// Moves the schedule as little as it can, until the budgets hold under an accurate integrator. Returns the relative
  /// excess that is left.
  double meet_budgets(Candidate& candidate, View prices);

  static constexpr double work_limit = 1e12;
  static constexpr double bearable_error = 0.025;  ///< That the steps make in the logarithm of the objective.

  ControlledSystem& system;
  const ScheduleOptions& options;
  const double end;
  const Observer observer;
  double step_share;      ///< Of the usual length of steps; 0 for a discrete system's own.
  bool is_rough = false;  ///< Stabilised steps are then longer, as will do to choose among first guesses.
  double progress = 0;
  double spent = 0;
  size_t gradients = 0;
  double usual_size = 0;   ///< Of the merit under controls that are not tuned.
  double least_share = 0;  ///< To which one pass may cut a control, if logarithms are taken.

 private:
  /// One search on frozen steps.
  struct Pass {
    Sweep sweep;
    Vector from;    ///< The knots' values before it.
    Minimum first;  ///< The merit there, if it is known.
    Vector lowest, highest;
  };

  /// Also sets the bounds of the pass. Nothing if the schedule diverges.
  std::optional<Coordinates> prepare(Candidate& candidate, Pass& pass, double radius);
  Vector bearable(const Sweep& sweep, View values) const;
  void search(Candidate& candidate, Pass& pass, const Coordinates& z, double tolerance, size_t evaluations,
              bool by_gradient);
  bool has_outgrown(const Candidate& candidate, const Pass& pass) const;
  bool is_confirmed(Candidate& candidate, const Candidate& before);
  /// Takes back a pass whose gain was the error of its steps. Returns whether another pass is needed.
  bool review(Candidate& candidate, const Candidate& before, const Pass& pass, double tolerance, double& radius);

  bool has_real_rates_;
  bool is_stabilised_;
  double caution_ = 1;  ///< The share of its steps that is left to a search that has tuned their error.
};

}  // namespace sgdcast
