#include "linear/stability.hpp"

#include "core/scalar_search.hpp"

namespace sgdcast {

SteadyRule SteadyRule::of(const Rule& rule, double t) {
  const double momentum = rule.momentum_kind == Momentum::scalar ? rule.momentum->at(t) : 0;
  return {rule.momentum_kind, momentum, rule.at(t).batch, rule.precondition, rule.anneal.has_value()};
}

double AnnealedMode::second_moment(double start, double t0, double t) const {
  const double span = std::log(t / t0);
  const double x = (1 - power) * span;
  return start * std::exp(-power * span) +
         (drive == 0 || span == 0 ? 0 : drive * span * (x == 0 ? 1 : std::expm1(x) / x) / t);
}

LinearStability::LinearStability(const GradientNoise& noise, SteadyRule rule) : noise_(noise), rule_(rule) {
  for (size_t i = 0; i < noise.modes(); ++i) {
    strongest_ = std::max(strongest_, pull(i));
    if (pull(i) > 0) weakest_ = std::min(weakest_, pull(i));
  }
}

double LinearStability::step_gain(size_t mode) const {
  const double eigenvalue = noise_.eigenvalues()[mode];
  return rule_.precondition && eigenvalue > 0 ? 1 / eigenvalue : 1;
}

double LinearStability::pull(size_t mode) const { return step_gain(mode) * noise_.eigenvalues()[mode]; }

// One minus the momentum that the constant-rate analysis sees.
double LinearStability::friction(size_t mode, double rate) const {
  if (rule_.kind == Momentum::scalar) return 1 - rule_.momentum;
  return rule_.annealed ? 1 : rate * noise_.eigenvalues()[mode];
}

// The stationary equations of one pair of modes, solved for a = E vv' = 1 and then scaled to unit noise.
LinearStability::Response LinearStability::response(double rate) const {
  Response response{Vector(noise_.entries()), Vector(noise_.entries())};
  const bool acts_on_step = rule_.kind == Momentum::adaptive && !rule_.annealed;
  noise_.for_each_entry([&](size_t k, size_t, size_t i, size_t j) {
    const double e = rate * pull(i);
    const double f = rate * pull(j);
    if (e == 0 || f == 0) return;
    const double g = friction(i, rate);
    const double h = friction(j, rate);
    const double oo = (f * g + e * h) / (g + h - g * h);
    const double noise = f * g + e * h + (1 - g) * f * (oo - e) / g + (1 - h) * e * (oo - f) / h - e * f;
    // Next to the mean's own limit a mode's noise rounds to zero or below, and its response is beyond every number.
    response.weights[k] =
        i == j && noise <= 0 ? inf : square(rate) * step_gain(i) * step_gain(j) / (rule_.batch * noise);
    response.loop[k] = response.weights[k] * (acts_on_step ? 1 + 2 * oo : 1);
  });
  return response;
}

double LinearStability::max_rate_mean() const {
  if (rule_.kind == Momentum::scalar) return 2 * (1 + rule_.momentum) / strongest_;
  return (rule_.annealed ? 2 : 4.0 / 3) / strongest_;
}

bool LinearStability::is_stable(double rate) const {
  return rate < max_rate_mean() && (rate == 0 || rule_.batch == inf || noise_.load(response(rate).loop) < 1);
}

Eigenpair LinearStability::critical_moment() const {
  // E vv' changes by -rate A + rate^2 B with a diagonal A, so the limit is an eigenvalue of A^-1/2 B A^-1/2.
  Vector root(noise_.entries());
  Vector own(noise_.entries());
  noise_.for_each_entry([&](size_t k, size_t, size_t i, size_t j) {
    if (pull(i) == 0 || pull(j) == 0) return;
    root[k] = std::sqrt(step_gain(i) * step_gain(j) / (rule_.batch * (pull(i) + pull(j))));
    own[k] = pull(i) * pull(j) / (pull(i) + pull(j));
  });
  Vector scaled(root.size());
  const auto unbalance = [&](View x) {
    for (size_t k = 0; k < x.size(); ++k) scaled[k] = root[k] * x[k];
  };
  const LinearMap growth = [&](View x, Span y) {
    unbalance(x);
    noise_.apply(scaled, {}, 0, y);
    for (size_t k = 0; k < x.size(); ++k) y[k] = root[k] * y[k] + own[k] * x[k];
  };
  const Eigenpair pair = leading_eigenpair(growth, noise_.identity_entries(), 1e-8);
  unbalance(pair.vector);
  return {pair.value, scaled};
}

double LinearStability::max_rate() const {
  const double ceiling = max_rate_mean();
  if (rule_.batch == inf) return ceiling;
  const bool plain = rule_.kind == Momentum::scalar ? rule_.momentum == 0 : rule_.annealed;
  if (plain && noise_.is_coupled()) return 1 / critical_moment().value;
  const auto excess = [&](double rate) { return 1 - 2 / (1 + noise_.load(response(rate).loop)); };
  double high = ceiling * (1 - 1e-9);
  if (excess(high) <= 0) return ceiling;
  double low = high / 4;
  for (; excess(low) > 0; low /= 4) {
    if (low < 1e-15 * ceiling) return 0;
    high = low;
  }
  return find_root(excess, low, high, noise_.is_coupled() ? 36 : 50);
}

double LinearStability::time_constant(double rate) const {
  double slowest = 0;
  for (size_t i = 0; i < noise_.modes(); ++i) {
    if (pull(i) == 0) continue;
    // The mean's multipliers are r = 1 - d, where d^2 - (e + g) d + e = 0.
    const double e = rate * pull(i);
    const double g = friction(i, rate);
    const double discriminant = square(e + g) - 4 * e;
    const double far = (e + g + std::sqrt(std::max(discriminant, 0.0))) / 2;
    const auto log_size = [](double d) { return d < 1 ? std::log1p(-d) : std::log(d - 1); };
    const double growth = discriminant < 0 ? std::log1p(-g) / 2 : std::max(log_size(far), log_size(e / far));
    slowest = std::max(slowest, growth < 0 ? -1 / growth : inf);
  }
  return slowest;
}

std::pair<double, double> LinearStability::oscillating_rates() const {
  const double root = std::sqrt(rule_.momentum);
  return {square(1 - root) / strongest_, square(1 + root) / strongest_};
}

SteadyState LinearStability::steady_state(double rate) const {
  if (!is_stable(rate)) return {};
  const Response gains = response(rate);
  const Vector settled = noise_.settle(gains.loop);
  SteadyState state{0, 0, 0};
  for (size_t i = 0; i < noise_.modes(); ++i) {
    if (pull(i) == 0) continue;
    const size_t k = noise_.diagonal_entry(i);
    state.mean_square += gains.weights[k] * settled[k];
    state.excess_loss += gains.weights[k] * settled[k] * noise_.eigenvalues()[i] / 2;
    state.averaged_limit += settled[k] / (rule_.batch * square(noise_.eigenvalues()[i]));
  }
  return state;
}

std::vector<AnnealedMode> LinearStability::annealed_modes(double rate) const {
  Vector variance = noise_.variance_at_optimum();
  const bool settles =
      rule_.kind == Momentum::scalar || (rule_.kind == Momentum::optimal ? rate < max_rate_mean() : is_stable(rate));
  if (rule_.kind == Momentum::adaptive && settles) {  // The step's own jitter adds to the gradient noise.
    const Vector settled = noise_.settle(response(rate).loop);
    for (size_t i = 0; i < variance.size(); ++i) variance[i] = settled[noise_.diagonal_entry(i)];
  }
  std::vector<AnnealedMode> modes(variance.size(), {0, 0});
  for (size_t i = 0; i < modes.size(); ++i) {
    if (pull(i) == 0) continue;
    const double effective = rule_.kind == Momentum::scalar ? rate * step_gain(i) / (1 - rule_.momentum) : 1 / pull(i);
    modes[i] = {2 * effective * noise_.eigenvalues()[i], settles ? square(effective) * variance[i] / rule_.batch : inf};
  }
  return modes;
}

AnnealingRegime LinearStability::annealing_regime(double rate) const {
  const auto limit_of = [](const std::vector<AnnealedMode>& modes, double factor) {
    double limit = 0;
    for (const AnnealedMode& mode : modes) {
      if (mode.power == 0) continue;
      limit += factor * mode.power > 1 + 1e-12 ? square(factor) * mode.drive / (factor * mode.power - 1) : inf;
    }
    return limit;
  };
  if (rule_.kind != Momentum::scalar) return {.limit = limit_of(annealed_modes(rate), 1)};

  AnnealingRegime regime{.critical_rate = (1 - rule_.momentum) / (2 * weakest_)};
  regime.decay_exponent = std::min(1.0, rate / regime.critical_rate);
  std::vector<AnnealedMode> modes = annealed_modes(regime.critical_rate);
  regime.limit = limit_of(modes, rate / regime.critical_rate);
  if (std::ranges::all_of(modes, [](const AnnealedMode& mode) { return mode.drive == 0; })) {
    for (AnnealedMode& mode : modes) mode.drive = mode.power;  // Without noise, take the optimum for vanishing noise.
  }
  // Each mode is best at power 2, so the optimum lies between the critical rate and twice that.
  const auto slope = [&](double factor) {
    double total = 0;
    for (const AnnealedMode& mode : modes)
      total += mode.drive * (factor * mode.power - 2) / square(factor * mode.power - 1);
    return total;
  };
  const double lowest = 1 + 1e-9;
  regime.optimal_rate = regime.critical_rate * (slope(lowest) >= 0 ? lowest : find_root(slope, lowest, 2 + 1e-9));
  return regime;
}

}  // namespace sgdcast
