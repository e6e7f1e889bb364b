#pragma once

#include "linear/gradient_noise.hpp"
#include "linear/krylov.hpp"
#include "rule/rule.hpp"

namespace sgdcast {

/// A rule's late-time form, with its rate left open.
struct SteadyRule {
  Momentum kind = Momentum::scalar;
  double momentum = 0;  ///< Scalar momentum, in (-1, 1).
  double batch = 1;
  bool precondition = false;
  bool annealed = false;

  /// The rule as it stands at update t.
  static SteadyRule of(const Rule& rule, double t = 1);
};

struct SteadyState {
  double mean_square = inf;
  double excess_loss = inf;
  double averaged_limit = inf;  ///< lim t E|mean of the iterates - w*|^2.
};

/// Under rate mu0/t. All but `limit` and `decay_exponent` are the same for any mu0.
struct AnnealingRegime {
  double critical_rate = 0;
  double optimal_rate = 0;
  double decay_exponent = 1;
  double limit = inf;
};

/// One mode under annealing: E v^2 decays as t^-power and gains drive/t^2 an update (Orr 4.16, 6.12).
struct AnnealedMode {
  double power;
  double drive;

  /// E v^2 at time t from `start` at t0; finite at power = 1.
  double second_moment(double start, double t0, double t) const;
};

/// Limits and equilibria of a linear model (Orr 5.6 to 5.15, 4.3, 6.2). Modes with eigenvalue zero never move, and are
/// left out. Under annealing, a matrix momentum's step is itself plain LMS at rate mu0, and has that limit.
class LinearStability {
 public:
  LinearStability(const GradientNoise& noise, SteadyRule rule);

  double max_rate() const;       ///< For bounded second moments.
  double max_rate_mean() const;  ///< For a bounded mean.
  bool is_stable(double rate) const;
  double time_constant(double rate) const;  ///< Of the slowest mode of the mean; inf if one grows.
  /// The constant rates between which some mode of the mean oscillates, for scalar momentum.
  std::pair<double, double> oscillating_rates() const;
  SteadyState steady_state(double rate) const;

  std::vector<AnnealedMode> annealed_modes(double rate) const;
  AnnealingRegime annealing_regime(double rate) const;

  /// Without momentum: 1/max_rate, and the second moment that grows first.
  Eigenpair critical_moment() const;

 private:
  /// Settled E vv', and the same for the vector that the noise acts on, for a step noise of one in each entry.
  struct Response {
    Vector weights;
    Vector loop;
  };

  Response response(double rate) const;
  double pull(size_t mode) const;
  double step_gain(size_t mode) const;
  double friction(size_t mode, double rate) const;

  const GradientNoise& noise_;
  SteadyRule rule_;
  double strongest_ = 0;
  double weakest_ = inf;
};

}  // namespace sgdcast
