#include "core/reduce.hpp"
#include "linear/tail_moves.hpp"

namespace sgdcast {
namespace {

double form(View diagonal, View e) {
  return interleaved_sum(e.size(), [&](size_t i) { return diagonal[i] * square(e[i]); });
}

}  // namespace

double slow_eigenvalue(Vector eigenvalues) {
  std::ranges::sort(eigenvalues);
  size_t slowest = 0;
  for (double left = sum(eigenvalues) / 200; left > eigenvalues[slowest]; ++slowest) left -= eigenvalues[slowest];
  return eigenvalues[slowest];
}

TailNorm::TailNorm(const ModeInputs& inputs, double rate, double batch) {
  const double slow = slow_eigenvalue(inputs.eigenvalues);
  for (const double value : inputs.eigenvalues) {
    constexpr double least_damping = 0.25;
    const double damping = 1 - rate * value * (1 + 1 / batch) / 2;
    weights_.push_back(std::min(1.0, value / slow) / std::max(damping, least_damping));
    most_exposed_ = std::max(most_exposed_, value / weights_.back());
  }
  const double load = dot(weights_, inputs.eigenvalues);
  for (size_t i = 0; i < weights_.size(); ++i) {
    const double pull = rate * inputs.eigenvalues[i];
    changes_.push_back(weights_[i] * pull * ((1 - 1 / batch) * pull - 2) +
                       (inputs.rows.empty() ? pull * (2 * weights_[i] * pull + rate * load) / batch : 0));
  }
  Matrix scaled = inputs.rows;
  for (size_t r = 0; r < scaled.rows; ++r)
    scale(scaled.row(r), rate * of(scaled.row(r)) * std::sqrt(inputs.chances[r] / batch));
  if (!scaled.empty()) noise_ = gram(scaled);
}

double TailNorm::of(View e) const { return std::sqrt(form(weights_, e)); }

double TailNorm::mean_change(View e) const {
  return form(changes_, e) + (noise_.empty() ? 0 : dot(e, multiply(noise_, e)));
}

}  // namespace sgdcast
