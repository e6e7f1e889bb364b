#include <bit>

#include "filter/theory.hpp"
#include "linear/fourier.hpp"

namespace sgdcast::filter {
namespace {

Vector power_of(View sequence, size_t size) {
  Vector power;
  for (const std::complex<double> value : real_transform(sequence, size)) power.push_back(std::norm(value));
  return power;
}

Vector product(Vector a, View b) {
  for (size_t k = 0; k < a.size(); ++k) a[k] *= b[k];
  return a;
}

Vector input_spectrum(const Input& input, size_t size) {
  Vector moving{1};
  append(moving, input.ma);
  Vector recursive{-1};
  append(recursive, input.ar);
  Vector spectrum = power_of(moving, size);
  const Vector damping = power_of(recursive, size);
  for (size_t k = 0; k < spectrum.size(); ++k) spectrum[k] *= square(input.law.deviation) / damping[k];
  return spectrum;
}

Matrix toeplitz_of(View spectrum, size_t taps) { return toeplitz(View(even_sequence(spectrum)).first(taps)); }

// y' Toeplitz(spectrum) y for each column y.
Vector in_modes(View spectrum, const Matrix& basis) {
  const Matrix image = multiply(toeplitz_of(spectrum, basis.rows), basis);
  Vector forms(basis.columns);
  for (size_t k = 0; k < image.values.size(); ++k) forms[k % forms.size()] += image.values[k] * basis.values[k];
  return forms;
}

}  // namespace

DelayLine::DelayLine(const Model& model, const Adaptation& rule, double rate, View weights) : model_(model) {
  constexpr size_t least_size = 1U << 14U;
  const size_t taps = model.taps;
  const size_t size = std::bit_ceil(std::max({least_size, 4 * model.span(), ceil_size(2 * model.input.memory())}));
  const Vector r = model.input.autocorrelation(model.span());
  const Vector first = model.miss(weights);
  start_ = {toeplitz_form(r, first), dot(first, first)};

  const std::optional wiener =
      rule.gain == Gain::normalised || model.span() > taps ? std::optional<Wiener>(model) : std::nullopt;
  const Vector rest = wiener ? wiener->rest : Vector(taps);
  const Vector spectrum = input_spectrum(model.input, size);
  Vector pace = spectrum;  // What the rate multiplies, at each frequency.
  double load = taps * r[0];
  double noise_gain = 1;
  if (rule.gain == Gain::normalised) {
    const NormalisedMeans means(wiener->modes.values, rule.regularization);
    for (double& value : pace) value = means.of_square(value, 1);
    load = noise_gain = 0;
    for (const double variance : wiener->modes.values) {
      load += means.of_square(variance, 1);
      noise_gain += means.of_square(variance, 2);
    }
    noise_gain /= load;
  }
  if (rate * load >= 2) return;

  Vector loop = even_sequence(pace);
  loop.pop_back();
  scale(loop, rate * taps);
  loop[0] = 1;
  Vector passed = power_of(loop, size);
  for (double& value : passed) value = 1 / value;
  Vector disturbance = product(power_of(rest, size), spectrum);
  for (double& value : disturbance) value += model.noise_variance();
  floor_ = {even_sequence(product(passed, disturbance))[0] - model.noise_variance(), dot(rest, rest)};

  pace = product(std::move(pace), passed);
  const Eigensystem modes = symmetric_eigensystem(toeplitz_of(pace, taps));
  power_ = in_modes(product(spectrum, passed), modes.vectors);
  final_ = in_modes(product(pace, disturbance), modes.vectors);
  initial_ = Vector(first.begin(), first.begin() + taps);
  add_scaled(initial_, -1, View(rest).first(taps));
  initial_ = multiply_transposed(modes.vectors, initial_);
  for (size_t i = 0; i < taps; ++i) {
    const double decay = rate * std::max(modes.values[i], 1e-15 * modes.values[0]) * (2 - rate * load);
    initial_[i] = square(initial_[i]);
    final_[i] = (square(rate) * noise_gain * std::max(0.0, final_[i]) + model.drift_variance) / decay;
    decay_.push_back(decay * (1 + square(taps * decay) / 6));  // Overlapping tap vectors speed it up.
  }
}

SteadyState DelayLine::mean_over(double first, double count) const {
  SteadyState state = floor_;
  for (size_t i = 0; i < decay_.size(); ++i) {
    const double left =
        std::exp(-first * decay_[i]) * std::expm1(-count * decay_[i]) / (count * std::expm1(-decay_[i]));
    const double mean_square = left * initial_[i] + (1 - left) * final_[i];
    state.excess += power_[i] * mean_square;
    state.deviation += mean_square;
  }
  return state;
}

SteadyState DelayLine::steady_state() const { return mean_over(inf, 1); }

Course DelayLine::course(View times, double window) const {
  Course course;
  for (const double t : times) {
    const double count = std::min(window, t);  // Of the times after the start.
    const double total =
        (t < window ? start_.excess : 0) + (t > 0 ? count * mean_over(t + 1 - count, count).excess : 0);
    course.rows.push_back(
        observed(model_, total / std::min(window, t + 1), (t > 0 ? mean_over(t, 1) : start_).deviation, {}));
  }
  return course;
}

}  // namespace sgdcast::filter
