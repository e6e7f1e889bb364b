#include "core/scalar_search.hpp"
#include "filter/theory.hpp"

namespace sgdcast::filter {
namespace {

// A few rows C with (C'C)_ij = E[x_i^2 x_j^2 / (regularization + |u|^2)^2] for i != j.
Matrix normalised_coupling(const NormalisedMeans& means, View variances) {
  Matrix terms(means.nodes.size(), variances.size());
  for (size_t n = 0; n < terms.rows; ++n) {
    const double s = means.nodes[n];
    for (size_t i = 0; i < terms.columns; ++i)
      terms(n, i) = std::sqrt(means.weights[n] * s) / (1 + 2 * s * variances[i]);
  }
  const Eigensystem axes = symmetric_eigensystem(gram(transpose(terms)));
  Matrix rows = multiply(transpose(axes.vectors), terms);
  rows.rows = std::ranges::count_if(axes.values, [&](double value) { return value > 1e-14 * axes.values[0]; });
  rows.values.resize(rows.rows * rows.columns);
  for (size_t k = 0; k < rows.values.size(); ++k) rows.values[k] *= variances[k % rows.columns];
  return rows;
}

}  // namespace

Matrix toeplitz(View row) {
  Matrix a(row.size(), row.size());
  for (size_t i = 0; i < a.rows; ++i) {
    for (size_t j = 0; j < a.columns; ++j) a(i, j) = row[i > j ? i - j : j - i];
  }
  return a;
}

Wiener::Wiener(const Model& model) {
  const size_t taps = model.taps;
  const Vector r = model.input.autocorrelation(model.span());
  modes = symmetric_eigensystem(toeplitz(View(r).first(taps)));
  for (double& value : modes.values) value = std::max(value, 1e-15 * modes.values[0]);
  const View tail = View(model.system).subspan(taps);
  Vector pull(taps);
  for (size_t i = 0; i < taps; ++i) pull[i] = dot(View(r).subspan(taps - i, tail.size()), tail);
  pull = multiply_transposed(modes.vectors, pull);
  for (size_t i = 0; i < taps; ++i) pull[i] /= modes.values[i];
  best = multiply(modes.vectors, pull);
  add_scaled(best, 1, View(model.system).first(taps));
  rest = model.miss(best);
  missed = tail.empty() ? 0 : std::max(0.0, toeplitz_form(r, rest));
}

// The trapezoid rule in the logarithm of s.
NormalisedMeans::NormalisedMeans(View variances, double regularization) {
  constexpr double step = 0.25;
  const double unit = 1 / (sum(variances) + regularization);
  for (int n = -120; n < 160; ++n) {
    const double s = unit * std::exp(n * step);
    double exponent = regularization * s;
    for (const double variance : variances) exponent += std::log1p(2 * s * variance) / 2;
    if (exponent > 150) break;
    nodes.push_back(s);
    weights.push_back(step * s * std::exp(-exponent));
  }
}

double NormalisedMeans::of_square(double variance, int n) const {
  double total = 0;
  for (size_t k = 0; k < nodes.size(); ++k)
    total += weights[k] * (n == 1 ? 1 : nodes[k]) * variance / (1 + 2 * nodes[k] * variance);
  return total;
}

Independence::Independence(const Model& model, const Adaptation& rule, std::shared_ptr<const Wiener> wiener,
                           View weights)
    : model_(model), rule_(rule), wiener_(std::move(wiener)), seen_(model.taps, rule.regularization) {
  const auto& [variances, basis] = wiener_->modes;
  const double floor = model.noise_variance() + wiener_->missed;
  means_ = best_ = multiply_transposed(basis, wiener_->best);
  if (!weights.empty()) add_scaled(means_, -1, multiply_transposed(basis, weights));
  std::ranges::transform(means_, std::back_inserter(squares_), square);
  a_ = floor_ = variances;
  own_.resize(model.taps);
  coupling_ = Matrix(0, model.taps);
  if (rule.gain == Gain::plain) {
    coupling_ = Matrix(1, model.taps);
    coupling_.values = variances;
    scale(floor_, floor);
  } else if (rule.gain == Gain::normalised) {
    const NormalisedMeans means(variances, rule.regularization);
    coupling_ = normalised_coupling(means, variances);
    for (size_t i = 0; i < model.taps; ++i) {
      a_[i] = means.of_square(variances[i], 1);
      floor_[i] = floor * means.of_square(variances[i], 2);
    }
  }
  for (size_t k = 0; k < coupling_.values.size(); ++k) own_[k % model.taps] += 2 * square(coupling_.values[k]);
}

// Those of sign-error follow the error's density at zero, and those of RLS what it has seen. RLS has the rate one.
void Independence::set_coefficients(double excess) {
  const Vector& variances = wiener_->modes.values;
  const double slope = rule_.gain == Gain::sign_error ? 2 * model_.noise.blurred_density(std::sqrt(excess)) : 0;
  for (size_t i = 0; i < a_.size() && rule_.gain == Gain::sign_error; ++i) a_[i] = variances[i] * slope;
  for (size_t i = 0; i < a_.size() && rule_.gain == Gain::recursive; ++i) {
    seen_[i] = rule_.forgetting * seen_[i] + variances[i];
    a_[i] = variances[i] / seen_[i];
    own_[i] = square(a_[i]);
    floor_[i] = (model_.noise_variance() + wiener_->missed) * a_[i] / seen_[i];
  }
}

double Independence::update(double rate) {
  const double before = excess();
  if (rule_.gain == Gain::recursive) rate = 1;
  set_coefficients(std::max(before, 1e-300));
  const Vector shared = multiply_transposed(coupling_, multiply(coupling_, squares_));
  const double keep = 1 - rate * rule_.leak;
  for (size_t i = 0; i < a_.size(); ++i) {
    const double pull = rate * rule_.leak * best_[i];
    means_[i] *= keep - rate * a_[i];
    squares_[i] = keep * (keep - 2 * rate * a_[i]) * squares_[i] +
                  square(rate) * (own_[i] * squares_[i] + shared[i] + floor_[i]) + pull * (2 * means_[i] + pull) +
                  model_.drift_variance;
    means_[i] += pull;
  }
  return before;
}

double Independence::deviation() const {
  const Vector& rest = wiener_->rest;
  const double crossed = model_.span() == model_.taps
                             ? 0
                             : dot(multiply_transposed(wiener_->modes.vectors, View(rest).first(model_.taps)), means_);
  return sum(squares_) + 2 * crossed + dot(rest, rest);
}

Vector Independence::mean_miss() const {
  Vector v = wiener_->rest;
  add_scaled(Span(v).first(model_.taps), 1, multiply(wiener_->modes.vectors, means_));
  return v;
}

// loss k = source + rate^2 C'C k, by Woodbury's identity. False if the fixed point is unstable.
bool Independence::settle(double rate, double excess) {
  set_coefficients(excess);
  const double lost = rate * rule_.leak;
  Matrix scaled = coupling_;
  for (size_t i = 0; i < a_.size(); ++i) {
    const double loss = lost * (2 - lost) + 2 * (1 - lost) * rate * a_[i] - square(rate) * own_[i];
    if (!(loss > 0)) return false;
    const double pull = lost * best_[i];
    means_[i] = pull / (lost + rate * a_[i]);
    squares_[i] = (square(rate) * floor_[i] + pull * (2 * means_[i] - pull) + model_.drift_variance) / loss;
    for (size_t n = 0; n < scaled.rows; ++n) scaled(n, i) *= square(rate) / loss;
  }
  if (coupling_.rows == 0) return true;
  Matrix rest = identity(coupling_.rows);
  add_scaled(rest.values, -1, multiply(coupling_, transpose(scaled)).values);
  const std::optional<Vector> shares = solve(rest, multiply(coupling_, squares_));
  if (!shares || symmetric_eigensystem(rest).values.back() <= 0) return false;
  add_scaled(squares_, 1, multiply_transposed(scaled, *shares));
  return true;
}

SteadyState Independence::steady_state(double rate) {
  double found = 1;
  if (rule_.gain == Gain::recursive) {
    rate = 1;
    if (rule_.forgetting == 1 && model_.drift_variance > 0) return {};
    if (rule_.forgetting == 1) return {wiener_->missed, dot(wiener_->rest, wiener_->rest)};
    seen_ = wiener_->modes.values;
    scale(seen_, 1 / (1 - rule_.forgetting));
  } else if (rule_.gain == Gain::sign_error) {
    constexpr double widest = 600;
    const auto gap = [&](double level) {
      return (settle(rate, std::exp(level)) ? std::log(excess()) : 2 * widest) - level;
    };
    if (!(gap(-widest) > 0 && gap(widest) < 0)) return {};
    found = std::exp(find_root(gap, -widest, widest));
  }
  return settle(rate, found) ? SteadyState{excess(), deviation()} : SteadyState{};
}

double independent_limit(View eigenvalues, double leak) {
  const auto is_stable = [&](double rate) {
    double load = 0;
    for (const double value : eigenvalues) {
      const double loss = leak * (2 - rate * leak) + 2 * value * (1 - rate * (leak + value));
      load += loss > 0 ? rate * square(value) / loss : inf;
    }
    return load < 1;
  };
  double low = 0;
  double high = 2 / (max_abs(eigenvalues) + leak);
  while (high - low > 1e-14 * high) (is_stable((low + high) / 2) ? low : high) = (low + high) / 2;
  return low;
}

}  // namespace sgdcast::filter
