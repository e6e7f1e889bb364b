#pragma once

#include "committee/averages.hpp"
#include "ode/integrator.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// Which parts of the rule are controls, in this order. The rest follows the rule.
struct CommitteeControls {
  enum class Rates { none, shared, each } rates = Rates::none;
  bool weight_decay = false;
};

/// The order-parameter equations for infinite input dimension. With gain_i = rate_i w_i / (1 - momentum):
///
///     R_in' = gain_i pull(i, n) - decay R_in
///     Q_ik' = gain_i pull(i, k) + gain_k pull(k, i) + gain_i gain_k scatter(i, k) - 2 decay Q_ik
///     w_i'  = output_rate <g(z_i) e>
///
/// The objective is the generalization error.
class CommitteeDynamics : public ControlledSystem {
 public:
  /// The model must outlive it.
  CommitteeDynamics(const Committee& model, Rule rule, Vector start, CommitteeControls controls = {});

  Vector initial_state() override { return start_; }
  void rhs(double time, View state, View controls, Span rate) override;
  void pull_back(double time, View state, View controls, View costate, Span by_state, Span by_controls) override;
  double objective(View state, Span gradient) override;
  double cost() const override { return evaluation_cost(model_); }

  static double evaluation_cost(const Committee& model);

  /// Give it each point at which an adaptive integrator asks for `rhs`. Where several rectified units near one teacher,
  /// rounding can stall the steps above the usual floor. The floor is then raised, and the state rests.
  void watch_for_stall(double time, View state);
  double precision_floor() const { return floor_; }

  /// The breakpoints up to `end`, and an error control that follows the generalization error down, since that is a
  /// small difference of the overlaps.
  OdeSystem shape(double end, double tolerance) const;

 protected:
  /// The two fields of an overlap, a student first, and its two places in their covariance.
  struct Overlap {
    size_t row, column, upper, lower;
  };

  bool may_rest() const;
  bool is_at_rest(View state) const { return may_rest() && model_.generalization_error(state) < floor_ / 2; }
  /// At rest nothing depends on the state or the controls. False if it is not.
  bool pulls_back_rest(View state, Span by_state, Span by_controls) const;
  /// From `on_gains_` and the derivatives by the signs, to those by the output weights and the rates.
  void pull_back_gains(View on_signs, Span by_state, Span by_controls) const;
  void prepare(double time, View state, View controls);

  const Committee& model_;
  Rule rule_;
  Vector start_;
  CommitteeControls controls_;
  bool has_constant_decay_;
  std::unique_ptr<Averaging> averaging_;
  Fields at_, back_;
  Averages values_, weights_;
  Vector rates_, gains_, on_gains_;
  double boost_;  ///< 1 / (1 - momentum)
  double decay_;
  std::vector<Overlap> overlaps_;  ///< In the order of the state.
  double floor_ = model_.precision_floor();
  struct {
    double from = 0;
    double latest = 0;
    size_t retreats = 0;  ///< Rejected steps since `from`.
  } stall_;
};

/// From the Jacobians at the fixed points, for as many students as teachers. Output noise enters the plateau only.
FixedPointRates committee_rates(const Committee& model, const Observer& observer);

/// The growth rate of the generalization error near the perfect student, without noise.
double final_growth_rate(const Committee& model, double rate);

}  // namespace sgdcast
