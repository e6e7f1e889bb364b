#include "markov/roughness.hpp"

#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

constexpr double draws_to_look = 1e4;
constexpr size_t longest_rule = 128;
constexpr double rarest = 1e-4;
constexpr size_t directions = 32;
constexpr size_t waves = 16;
constexpr double wave_step = 0.5;  // Wave numbers are in inverse deviations.
constexpr double longest_roughness = 40;
constexpr double on_a_line = 0.999;  // A correlation.
constexpr double high_wave = 5;      // A normal law's characteristic function is 4e-6 there.
constexpr double spiky_size = 0.01;
constexpr double sharp_size = 0.003;

using Spectrum = std::array<double, waves + 1>;

// The largest size of the characteristic function of (axis, draw) jumps, at each wave number or beyond.
Spectrum envelope(const Matrix& jumps, View weights) {
  Spectrum largest{1};
  const size_t count = weights.size();
  Matrix turn(2, count);
  Matrix terms(2, count);
  for (size_t direction = 0; direction < directions; ++direction) {
    const double angle = pi * direction / directions;
    const std::array wave{wave_step * std::cos(angle), wave_step * std::sin(angle)};
    for (size_t q = 0; q < count; ++q) {
      const double phase = wave[0] * jumps(0, q) + wave[1] * jumps(1, q);
      turn(0, q) = std::cos(phase);
      turn(1, q) = std::sin(phase);
      terms(0, q) = weights[q];
      terms(1, q) = 0;
    }
    for (size_t k = 1; k <= waves; ++k) {
      for (size_t q = 0; q < count; ++q) {
        const double real = terms(0, q) * turn(0, q) - terms(1, q) * turn(1, q);
        terms(1, q) = terms(0, q) * turn(1, q) + terms(1, q) * turn(0, q);
        terms(0, q) = real;
      }
      largest[k] = std::max(largest[k], std::hypot(sum(terms.row(0)), sum(terms.row(1))));
    }
  }
  for (size_t k = waves; k-- > 0;) largest[k] = std::max(largest[k], largest[k + 1]);
  return largest;
}

}  // namespace

Roughness early_roughness(const UpdateChain& chain, const DensityProblem& problem) {
  Draws draws = chain.bulk_draws(draws_to_look, longest_rule, rarest);
  Matrix jumps(2, draws.weights.size());
  draws.fill(chain.rate(1), problem.start, jumps.values);
  if (!all_finite(jumps.values)) return {};
  double start = problem.covariance.empty() ? 0 : inf;  // Its least variance, in those of one draw's jump.
  for (size_t axis = 0; axis < 2; ++axis) {
    const Span own = jumps.row(axis);
    const double mean = dot(own, draws.weights);
    double variance = 0;
    for (size_t q = 0; q < own.size(); ++q) variance += draws.weights[q] * square(own[q] -= mean);
    const bool is_still = !(variance > square(std::numeric_limits<float>::epsilon() * mean));
    scale(own, is_still ? 0 : 1 / std::sqrt(variance));
    if (start > 0) start = std::min(start, problem.covariance[3 * axis] / (is_still ? 1e-300 : variance));
  }
  double correlation = 0;
  for (size_t q = 0; q < jumps.columns; ++q) correlation += draws.weights[q] * jumps(0, q) * jumps(1, q);
  if (std::abs(correlation) < on_a_line) {
    add_scaled(jumps.row(1), -correlation, jumps.row(0));
    scale(jumps.row(1), 1 / std::sqrt(1 - square(correlation)));
  }
  const Spectrum sizes = envelope(jumps, draws.weights);
  const double batch = chain.batch();
  // After these updates, at the high wave number in the law's own deviations.
  const auto size_after = [&](double updates) {
    const double blur = start * square(batch);
    const double own = high_wave / std::sqrt(updates * batch + blur);
    const auto k = static_cast<size_t>(own / wave_step);
    // Between wave numbers its logarithm goes as their square, like that of a normal law.
    const double share = (square(own / wave_step) - square(k)) / (2 * k + 1);
    const double logarithm = std::lerp(std::log(sizes[k]), std::log(sizes[k + 1]), share);
    return std::exp(updates * batch * logarithm - square(high_wave) / 2 / (1 + updates * batch / blur));
  };
  Roughness last;
  while (last.sharp < longest_roughness && size_after(last.sharp + 1) > sharp_size) ++last.sharp;
  while (last.spiky < last.sharp && size_after(last.spiky + 1) > spiky_size) ++last.spiky;
  return last;
}

}  // namespace sgdcast
