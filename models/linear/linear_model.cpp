#include "linear/linear_model.hpp"

#include "descent/dataset.hpp"

namespace sgdcast {
namespace {

// Of each lane of (component, lane) weights.
void add_losses(const Dataset& rows, View weights, Span losses) {
  constexpr size_t block = 64;
  const size_t n = rows.inputs.columns;
  Matrix outputs(block, losses.size());
  for (size_t first = 0; first < rows.inputs.rows; first += block) {
    const size_t count = std::min(block, rows.inputs.rows - first);
    for (size_t r = 0; r < count; ++r) std::ranges::fill(outputs.row(r), -rows.targets(first + r, 0));
    multiply_add(count, n, outputs.columns, {rows.inputs.row(first).data(), n, 1}, weights.data(), outputs.columns,
                 outputs.values.data(), outputs.columns);
    for (size_t r = 0; r < count; ++r) {
      for (size_t k = 0; k < losses.size(); ++k) losses[k] += square(outputs(r, k)) / (2.0 * rows.inputs.rows);
    }
  }
}

}  // namespace

bool LinearModel::tests() const { return test() != nullptr && test()->inputs.rows > 0; }

bool LinearModel::has_idle_part(const Start& start) const {
  if (eigenvalues_.size() == dimension()) return false;
  return !start.is_point() || distance_l1(start.at, from_modes(to_modes(start.at))) > 1e-13 * sum_abs(start.at);
}

Vector LinearModel::observed(double excess_loss, double mean_square, View mean, double test_spread) const {
  Vector row{excess_loss, mean_square};
  if (dimension() <= max_stored_components) append(row, mean);
  if (rows() > 0) row.push_back(least_loss() + excess_loss);
  if (tests()) add_losses(*test(), mean, {&row.emplace_back(test_spread), 1});
  std::ranges::transform(row, row.begin(), or_inf);
  return row;
}

ModeStart LinearModel::mode_start(const Start& start, const GradientNoise& noise) const {
  Vector error = start.at;
  add_scaled(error, -1, optimum(start));
  ModeStart modes{to_modes(error), Vector(noise.entries())};
  noise.for_each_entry([&](size_t k, size_t, size_t i, size_t j) { modes.second[k] = modes.mean[i] * modes.mean[j]; });
  if (tests()) {
    modes.test = gram(multiply(test()->inputs, basis_));
    scale(modes.test.values, 1.0 / test()->inputs.rows);
  }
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
  if (rows() > 0) observables.quantities.push_back({"loss", "training loss", {}, 2 + stored});
  if (tests()) observables.quantities.push_back({"test_loss", "test loss", {}, 3 + stored});
  observables.measurement = {
      2 + stored + (rows() > 0 ? 1 : 0) + (tests() ? 1 : 0),
      [this, stored, best = optimum(start), to_modes = transpose(basis_)](const Snapshot& snapshot, Span values) {
        const View state = snapshot.state;
        const size_t lanes = snapshot.lanes;
        std::ranges::fill(values, 0);
        std::ranges::copy(state.first(stored * lanes), values.begin() + 2 * lanes);
        Matrix error(dimension(), lanes);
        for (size_t i = 0; i < error.rows; ++i) {
          for (size_t k = 0; k < lanes; ++k) values[lanes + k] += square(error(i, k) = state[i * lanes + k] - best[i]);
        }
        if (!to_modes.empty()) error = multiply(to_modes, error);
        for (size_t i = 0; i < error.rows; ++i) {
          for (size_t k = 0; k < lanes; ++k) values[k] += eigenvalues_[i] / 2 * square(error(i, k));
        }
        for (size_t k = 0; k < lanes && rows() > 0; ++k) values[(2 + stored) * lanes + k] = least_loss() + values[k];
        if (tests()) add_losses(*test(), state, values.last(lanes));
      }};
  return observables;
}

}  // namespace sgdcast
