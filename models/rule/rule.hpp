#pragma once

#include <optional>

#include "core/schedule.hpp"

namespace sgdcast {

/// Search at the full rate without momentum, then divide the rate by s + offset, where s counts the updates since.
struct Anneal {
  double after = 0;
  double offset = 0;
  bool by_drift = false;     ///< The drift statistic ends the search, for each run by itself.
  bool switch_back = false;  ///< It may also resume the search, at the rate reached.
  double warm_up = 0;        ///< Updates before the drift is heeded.
  double threshold = 0;      ///< The drift that resumes the search.
};

enum class Momentum { scalar, optimal, adaptive };
enum class RowOrder { random, shuffled, sequential };

/// Adam, AdamW and RMSprop are the Adam family: they divide by the root of a running square.
enum class Optimiser { sgd, adam, adamw, rmsprop, sign };

/// How much of its running mean and of its running square the Adam family keeps, and what it adds to the root.
struct Scaling {
  double first = 0;
  double second = 0;
  double epsilon = 0;
};

struct MomentumForm {
  bool is_buffer = false;  ///< It sums gradients, as in PyTorch, and not steps.
  bool nesterov = false;
};

/// What an adaptive filter moves along: e u (LMS), that over |u|^2 (NLMS), sign(e) u, or the gain of RLS.
enum class Gain { plain, normalised, sign_error, recursive };

struct FilterForm {
  Gain gain = Gain::plain;
  double regularization = 0;
  double forgetting = 1;
};

/// The numbers of one update:  step = (momentum - curvature R) previous step - rate gradient,
/// where R is the mean Hessian for optimal momentum and the batch's for adaptive momentum.
struct Update {
  double rate = 0;
  double momentum = 0;
  double curvature = 0;
  double batch = 1;      ///< inf for batch descent.
  double base_rate = 0;  ///< The rate before annealing, mu0.
};

/// Scalar momentum in any form, for the gradient h:  u' = a u + k h,  w' = w + p u' + q h.
struct Gains {
  double a = 0;
  double k = 0;
  double p = 0;
  double q = 0;
};

inline Gains gains_of(const Update& update, MomentumForm form) {
  const double before = form.is_buffer ? 1 : -update.rate;
  const double after = form.is_buffer ? -update.rate : 1;
  return {update.momentum, before, after * (form.nesterov ? update.momentum : 1), form.nesterov ? -update.rate : 0};
}

/// How the weights are updated. Update number t = 1, 2, ... uses the schedules' values at t.
struct Rule {
  SchedulePtr rate = constant_schedule(0);
  bool automatic_rate = false;  ///< `rate` was chosen from the model.
  std::optional<Anneal> anneal;
  Momentum momentum_kind = Momentum::scalar;
  SchedulePtr momentum = constant_schedule(0);
  bool ramp = false;
  bool cap = false;
  bool full_hessian = false;
  bool precondition = false;
  SchedulePtr batch = constant_schedule(1);
  bool whole_batch = false;
  std::optional<double> average_after;
  RowOrder order = RowOrder::random;
  bool conjugate_gradient = false;
  Optimiser optimiser = Optimiser::sgd;
  Scaling scaling;
  MomentumForm momentum_form;
  double clip_norm = inf;
  SchedulePtr weight_decay = constant_schedule(0);  ///< Constant, but for a committee.

  FilterForm filter;

  // For committee machines.
  std::vector<SchedulePtr> unit_rates;  ///< One for each student in place of `rate`; may be empty.
  double output_rate = 0;
  double friction = 0;  ///< If positive, the momentum is 1 - friction / input dimension.

  bool has_momentum() const;
  bool has_weight_decay() const { return !weight_decay->is_constant() || weight_decay->at(0) != 0; }
  bool is_scaled() const { return optimiser != Optimiser::sgd && optimiser != Optimiser::sign; }
  bool anneals_by_drift() const { return anneal && anneal->by_drift; }
  bool has_constant_schedules() const { return rate->is_constant() && momentum->is_constant() && batch->is_constant(); }
  /// The same Update at every t.
  bool is_constant() const { return !anneal && !ramp && has_constant_schedules(); }
  bool is_searching(double t) const { return anneal && t <= anneal->after; }

  /// Update number t, which need not be whole. Throws InputError if a schedule gives an impossible value.
  Update at(double t) const;
  /// Updates first, first + 1, ... Under annealing by drift they are left for `annealed` to finish.
  void fill(double first, std::span<Update> updates) const;
  /// Among the updates up to `end`, and at least the first.
  double largest_rate(double end) const;
  /// `base` as it stands `since` updates into annealing (or into the run, if the rule does not anneal).
  Update annealed(Update base, double since) const;

  /// Continuous-time approximations use update t + 1/2 at time t, and restart at these times.
  Update at_time(double time) const;
  Vector time_breakpoints(double from, double to) const;
};

}  // namespace sgdcast
