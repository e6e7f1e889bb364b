#include <fmt/format.h>

#include "core/scalar_search.hpp"
#include "filter/exact.hpp"
#include "linear/krylov.hpp"

namespace sgdcast::filter {
namespace {

constexpr size_t longest_span = 20;  // Two values would make more edges than there may be.

// Out to 6, 8, 10, ... deviations of x, in steps of 1.25, 1, 0.83, ... deviations of s.
double lattice_step(const Input& input, int level) { return input.law.deviation * 5 / (4 + level); }
double lattice_half(const Input& input, int level) {
  return std::ceil((6 + 2 * level) * std::sqrt(input.autocorrelation(1)[0]) / lattice_step(input, level));
}

// v is a polynomial in each sample, of degree taps + 1, and with `ma` of degree 2 (taps + order).
double value_count(const Model& model, int level) {
  const Input& input = model.input;
  if (!input.ar.empty()) return 2 * lattice_half(input, level) + 1;
  if (input.law.is_discrete()) return input.law.choices.nodes.size();
  return input.ma.empty() ? model.taps + 2 : 2 * (model.taps + input.ma.size()) + 1;
}

size_t remembered_samples(const Model& model) {
  return std::max(model.span() - 1 + model.input.ma.size(), model.input.ar.size());
}

size_t triangle(size_t span) { return span * (span + 1) / 2; }

// The chances of the next value on the lattice, given its mean.
Vector lattice_chances(View values, double mean, double deviation) {
  const double nearest = std::clamp(mean, values.front(), values.back());
  Vector chances;
  for (const double x : values)
    chances.push_back(std::exp((square(nearest - mean) - square(x - mean)) / (2 * square(deviation))));
  scale(chances, 1 / sum(chances));
  return chances;
}

Vector stationary_law(View chances, size_t values, double memory) {
  const size_t states = chances.size() / values;
  Vector law(states, 1.0 / states);
  for (double step = 0; step <= 2 * memory; ++step) {
    Vector next(states);
    for (size_t a = 0, k = 0, b = 0; a < states; ++a) {
      for (size_t q = 0; q < values; ++q, b = b + 1 == states ? 0 : b + 1) next[b] += law[a] * chances[k++];
    }
    law.swap(next);
  }
  return law;
}

}  // namespace

std::string InputChain::obstacle(const Model& model, const Adaptation& rule) {
  const Input& input = model.input;
  if (rule.gain != Gain::plain && (rule.gain != Gain::normalised || !input.law.is_discrete()))
    return "on a process it serves sgd, and nlms if the input is a choice; use delay_line or gaussian";
  if (is_lattice(model) && (input.law.kind != Law::Kind::normal || !input.ma.empty()))
    return "with model.ar it needs normal input and no model.ma; use delay_line";
  if (edges(model) <= max_edges && model.span() <= longest_span) return "";
  return fmt::format("it would follow more than {:.0e} sequences of input; use fewer taps, or delay_line", max_edges);
}

double InputChain::edges(const Model& model, int level) {
  return std::pow(value_count(model, level), remembered_samples(model) + 1);
}

double InputChain::size(const Model& model, int level) {
  return edges(model, level) / value_count(model, level) * (triangle(model.span()) + model.span());
}

InputChain::InputChain(const Model& model, const Adaptation& rule, int level, View weights)
    : model_(model), rule_(rule) {
  const Input& input = model.input;
  const auto count = static_cast<size_t>(value_count(model, level));
  const size_t span = model.span();
  Quadrature draws;
  if (!is_lattice(model)) draws = input.law.gauss_rule(count);
  for (size_t q = 0; is_lattice(model) && q < count; ++q)
    draws.nodes.push_back((q - lattice_half(input, level)) * lattice_step(input, level));
  values_ = draws.nodes;
  inputs_ = Matrix(static_cast<size_t>(std::round(edges(model, level) / count)), span);
  Vector past(remembered_samples(model) + 1);  // The newest, which the edge adds, stays zero.
  for (size_t state = 0; state < inputs_.rows; ++state) {
    for (size_t lag = 1, rest = state; lag < past.size(); ++lag, rest /= count) past[lag] = values_[rest % count];
    for (size_t i = 0; i < span; ++i)
      inputs_(state, i) = past[i] + dot(input.ma, View(past).subspan(i + 1, input.ma.size()));
    const double expected = dot(input.ar, View(past).subspan(1, input.ar.size()));
    append(chances_, is_lattice(model) ? lattice_chances(values_, expected, input.law.deviation) : draws.weights);
  }
  law_ = stationary_law(chances_, count, input.memory() + span);
  const Vector v = model.miss(weights);
  for (const double mass : law_) {
    for (size_t i = 0; i < span; ++i) {
      for (size_t j = 0; j <= i; ++j) moments_.push_back(mass * v[i] * v[j]);
    }
    for (const double entry : v) moments_.push_back(mass * entry);
  }
  next_.resize(moments_.size());
}

// With A = D - g u', the edge maps K to A K A' + (A m) b' + b (A m)' + mass (b b' + noise g g' + drift), which is
// what the state alone makes of it, less g p' + p g' for one vector p.
template <class Size>
double InputChain::advance(Size span, double rate, bool is_driven, View from, Span to) const {
  using Taps = std::array<double, longest_span>;
  const size_t entries = triangle(span);
  const size_t taps = model_.taps;
  Taps keep{}, pull{}, u{}, g{}, p{}, rest{}, first{}, moved{};
  for (size_t i = 0; i < span; ++i) {
    keep[i] = i < taps ? 1 - rate * rule_.leak : 1;
    pull[i] = (1 - keep[i]) * model_.system[i];
  }
  std::array<double, longest_span*(longest_span + 1) / 2> own{};
  std::ranges::fill(to, 0);
  double excess = 0;
  for (size_t a = 0, edge = 0, b = 0; a < inputs_.rows; ++a) {
    const double* second = &from[a * (entries + span)];
    const double* mean = second + entries;
    const double mass = is_driven ? law_[a] : 0;
    double older_energy = 0;
    double older_mean = 0;
    for (size_t i = 0, k = 0; i < span; ++i) {  // K u = rest + u[0] first
      u[i] = i == 0 ? 0 : inputs_(a, i);
      first[i] = second[k];
      rest[i] = 0;
      moved[i] = keep[i] * mean[i] + mass * pull[i];
      older_energy += i < taps ? square(u[i]) : 0;
      older_mean += mean[i] * u[i];
      for (size_t j = 0; j <= i; ++j, ++k) {
        rest[i] += second[k] * u[j];
        if (j < i) rest[j] += second[k] * u[i];
        own[k] = keep[i] * keep[j] * second[k] + moved[i] * pull[j] + pull[i] * keep[j] * mean[j];
      }
      if (i < taps) own[k - 1] += mass * model_.drift_variance;
    }
    for (const double value : values_) {
      u[0] = inputs_(a, 0) + value;
      const double chance = chances_[edge++];
      const double energy = rule_.gain == Gain::normalised ? older_energy + square(u[0]) : 0;
      const double gain = energy > 0 ? rate / (rule_.regularization + energy) : rate;
      const double along = older_mean + mean[0] * u[0];
      double spread = 0;
      for (size_t i = 0; i < span; ++i) spread += (p[i] = rest[i] + u[0] * first[i]) * u[i];
      excess += chance * spread;
      const double kick = (spread + mass * model_.noise_variance()) / 2 * gain;
      double* out = &to[b * (entries + span)];
      for (size_t i = 0, k = 0; i < span; ++i) {
        g[i] = i < taps ? chance * gain * u[i] : 0;
        p[i] = keep[i] * p[i] + along * pull[i] - (i < taps ? kick * u[i] : 0);
        out[entries + i] += chance * moved[i] - g[i] * along;
        for (size_t j = 0; j <= i; ++j, ++k) out[k] += chance * own[k] - (g[i] * p[j] + p[i] * g[j]);
      }
      b = b + 1 == inputs_.rows ? 0 : b + 1;
    }
  }
  return excess;
}

double InputChain::advance(double rate, bool is_driven, View from, Span to) const {
  const FlushSubnormals flush;
  switch (model_.span()) {  // The loops over a known length unroll.
    case 2:
      return advance(std::integral_constant<size_t, 2>(), rate, is_driven, from, to);
    case 3:
      return advance(std::integral_constant<size_t, 3>(), rate, is_driven, from, to);
    case 4:
      return advance(std::integral_constant<size_t, 4>(), rate, is_driven, from, to);
    default:
      return advance(model_.span(), rate, is_driven, from, to);
  }
}

double InputChain::update(double rate) {
  const double excess = advance(rate, true, moments_, next_);
  moments_.swap(next_);
  return excess;
}

double InputChain::deviation() const {
  const size_t span = model_.span();
  double total = 0;
  for (size_t first = 0; first < moments_.size(); first += triangle(span) + span) {
    for (size_t i = 1; i <= span; ++i) total += moments_[first + triangle(i) - 1];
  }
  return total;
}

Vector InputChain::mean_miss() const {
  const size_t span = model_.span();
  Vector mean(span);
  for (size_t first = triangle(span); first < moments_.size(); first += triangle(span) + span)
    add_scaled(mean, 1, View(moments_).subspan(first, span));
  return mean;
}

// An update of few edges costs far less than making a vector orthogonal to dozens of others.
size_t InputChain::updates_in_stride() const { return std::max<size_t>(1, 24 / values_.size()); }

LinearMap InputChain::stride(double rate, const Observer& observer) {
  return [this, rate, &observer](View x, Span y) {
    poll(observer, 0);
    advance(rate, false, x, y);
    for (size_t k = 1; k < updates_in_stride(); ++k) {
      std::ranges::copy(y, next_.begin());
      advance(rate, false, next_, y);
    }
  };
}

double InputChain::growth(double rate, double tolerance, const Observer& observer) {
  const size_t span = model_.span();
  mode_.resize(moments_.size());
  for (size_t state = 0; state < law_.size(); ++state) {  // The last mode, and some of every direction.
    for (size_t i = 1; i <= span; ++i)
      mode_[state * (triangle(span) + span) + triangle(i) - 1] += 1e-3 * std::sqrt(law_[state]);
  }
  Eigenpair pair = leading_eigenpair(stride(rate, observer), mode_, tolerance * updates_in_stride());
  mode_ = std::move(pair.vector);
  return std::pow(pair.value, 1.0 / updates_in_stride());
}

double InputChain::max_rate(double guess, double doubt, double tolerance, const Observer& observer) {
  const double rounding = tolerance / 100;
  std::map<double, double> seen;
  const auto gap = [&](double rate) {
    if (!seen.contains(rate)) seen[rate] = std::log(growth(rate, rounding, observer)) - rounding;
    return seen[rate];
  };
  double factor = 1 + doubt;
  double other = guess;
  while ((gap(guess) > 0) == (gap(other) > 0)) {
    guess = other;
    other = gap(guess) > 0 ? guess / factor : guess * factor;
    factor = std::min(square(factor), 1.5);
    if (!(other > 1e-200 && other < 1e200)) throw SolverError("no rate bounds the mean square; rescale the input");
  }
  return find_root(gap, std::min(guess, other), std::max(guess, other), -std::ilogb(tolerance));
}

SteadyState InputChain::steady_state(double rate, const Observer& observer) {
  constexpr size_t restart = 60;
  Vector change = moments_;
  for (size_t k = 0; k < updates_in_stride(); ++k) {
    advance(rate, true, change, next_);
    change.swap(next_);
  }
  add_scaled(change, -1, moments_);
  const LinearMap rest = [moved = stride(rate, observer)](View x, Span y) {
    moved(x, y);
    for (size_t k = 0; k < x.size(); ++k) y[k] = x[k] - y[k];
  };
  Vector shift(moments_.size());
  // At a tiny rate, rounding keeps the first goal out of reach.
  if (!solve_gmres(rest, change, shift, 1e-10, 10 * restart, restart) &&
      !solve_gmres(rest, change, shift, 1e-5, 10 * restart, restart))
    throw SolverError("the steady state was not found; ask for the curve, or use delay_line");
  add_scaled(moments_, 1, shift);
  return {advance(rate, true, moments_, next_), deviation()};
}

}  // namespace sgdcast::filter
