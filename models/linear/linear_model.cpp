#include "linear/linear_model.hpp"

namespace sgdcast {

ModeStart LinearModel::mode_start(const Start& start, const GradientNoise& noise) const {
  Vector error = start.at;
  add_scaled(error, -1, optimum(start));
  ModeStart modes{to_modes(error), Vector(noise.entries())};
  noise.for_each_entry([&](size_t k, size_t, size_t i, size_t j) { modes.second[k] = modes.mean[i] * modes.mean[j]; });
  if (start.is_point()) return modes;
  if (basis_.empty()) {
    for (size_t i = 0; i < dimension(); ++i) modes.second[i] += start.variance(i);
    return modes;
  }
  const Matrix rotated = multiply(transpose(basis_), multiply(start.full_covariance(), basis_));
  noise.for_each_entry(
      [&](size_t k, size_t, size_t i, size_t j) { modes.second[k] += (rotated(i, j) + rotated(j, i)) / 2; });
  if (noise.modes() == dimension()) return modes;
  for (size_t i = 0; i < dimension(); ++i)
    modes.idle_variance += start.variance(i) - (i < noise.modes() ? rotated(i, i) : 0);
  modes.idle_variance = std::max(0.0, modes.idle_variance);
  return modes;
}

Observables LinearModel::observables(const Start& start) const {
  const size_t stored = dimension() <= max_stored_components ? dimension() : 0;
  Observables observables{{{"excess_loss", "excess loss"}, {"mean_square", "mean squared weight error", {}, 1}}};
  if (stored > 0) {
    observables.quantities.push_back({"mean", "mean weights", {"component"}, 2, stored});
    observables.indices = {{"component", "component", stored}};
  }
  observables.measurement = {2 + stored, [this, stored, best = optimum(start), to_modes = transpose(basis_)](
                                             const Snapshot& snapshot, Span values) {
                               const View state = snapshot.state;
                               const size_t lanes = snapshot.lanes;
                               std::ranges::fill(values, 0);
                               std::ranges::copy(state.first(stored * lanes), values.begin() + 2 * lanes);
                               Matrix error(dimension(), lanes);
                               for (size_t i = 0; i < error.rows; ++i) {
                                 for (size_t k = 0; k < lanes; ++k)
                                   values[lanes + k] += square(error(i, k) = state[i * lanes + k] - best[i]);
                               }
                               if (!to_modes.empty()) error = multiply(to_modes, error);
                               for (size_t i = 0; i < error.rows; ++i) {
                                 for (size_t k = 0; k < lanes; ++k)
                                   values[k] += eigenvalues_[i] / 2 * square(error(i, k));
                               }
                             }};
  return observables;
}

}  // namespace sgdcast
