#include "update/unbounded.hpp"

#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

constexpr double far = 0x1p100;     // There only the quadratic part of the noise is left.
constexpr double no_link = 1e-20;   // What the other parts leave of an entry.
constexpr double rounding = 1e-10;  // A direction that never moves has the factor one.

bool is_linear(const SampledUpdate& update) {
  const size_t d = update.direction.size();
  for (const Formula& direction : update.direction) {
    for (size_t k = 0; k < d * d; ++k) {
      if (direction.degree(k / d) > 1 || direction.derivative(k / d).degree(k % d) > 0) return false;
    }
  }
  return true;
}

SampledUpdate with_decay(SampledUpdate update, double decay) {
  for (size_t i = 0; i < update.direction.size(); ++i)
    update.direction[i] = update.direction[i] - decay * Formula::variable(i);
  return update;
}

// What one update makes of the second moments, leaving aside the noise that is added whatever the state.
Matrix moment_map(const Lineariser& at, const Matrix& jacobian) {
  const size_t n = jacobian.rows;
  const auto noise = [&](size_t k, size_t l, double sign) {
    Vector state(n);
    state[k] += far;
    state[l] += sign * far;
    return at(0, state).noise.values;
  };
  const auto keeps = [&](size_t i, size_t k) { return jacobian(i, k) + (i == k ? 1 : 0); };
  Matrix map(n * n, n * n);
  for (size_t from = 0; from < n * n; ++from) {
    const Vector together = noise(from / n, from % n, 1);
    const Vector apart = noise(from / n, from % n, -1);
    for (size_t to = 0; to < n * n; ++to)
      map(to, from) = keeps(to / n, from / n) * keeps(to % n, from % n) + (together[to] - apart[to]) / square(2 * far);
  }
  return map;
}

// The moments that feed this one, itself included.
std::vector<size_t> sources_of(const Matrix& map, size_t moment) {
  std::vector<size_t> sources{moment};
  for (size_t k = 0; k < sources.size(); ++k) {
    for (size_t from = 0; from < map.columns; ++from) {
      if (std::abs(map(sources[k], from)) > no_link && std::ranges::count(sources, from) == 0) sources.push_back(from);
    }
  }
  return sources;
}

}  // namespace

std::optional<std::vector<size_t>> unbounded_weights(const SampledUpdate& update, const Rule& rule) {
  if (!is_linear(update)) return std::nullopt;
  const UpdateDiffusion whole(with_decay(update, rule.weight_decay->at(0)), rule, DiffusionForm::variance);
  const Lineariser at = std::bind_front(&UpdateDiffusion::linearise, &whole);
  const size_t size = 2 * update.direction.size();
  const Linearisation origin = at(0, Vector(size));
  const Matrix map = moment_map(at, origin.jacobian);
  if (!all_finite(map.values)) return std::nullopt;
  // Without noise at the centre the equilibrium is that point, even if rare runs make the mean square grow.
  Vector centre = solve(origin.jacobian, origin.drift).value_or(Vector(size));
  scale(centre, -1);
  const Vector added = at(0, centre).noise.values;
  const auto is_noisy = [&](size_t k) { return std::abs(added[k]) > rounding * std::abs(origin.noise.values[k]); };
  const auto grows = [](std::complex<double> factor) { return std::abs(factor) > 1 + rounding; };
  std::vector<size_t> weights;
  for (size_t i = 0; i < update.direction.size(); ++i) {
    const std::vector<size_t> sources = sources_of(map, i * (size + 1));
    Matrix part(sources.size(), sources.size());
    for (size_t k = 0; k < part.values.size(); ++k)
      part.values[k] = map(sources[k / part.rows], sources[k % part.rows]);
    if (std::ranges::any_of(sources, is_noisy) && std::ranges::any_of(eigenvalues(part), grows)) weights.push_back(i);
  }
  return weights;
}

}  // namespace sgdcast
