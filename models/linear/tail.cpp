#include "linear/tail.hpp"

#include <numeric>

#include "linear/tail_growth.hpp"

namespace sgdcast {
namespace {

constexpr double accuracy = 0.02;
constexpr double largest_index = 256;
constexpr double most_work = 2e10;

}  // namespace

std::optional<double> tail_index(const ModeInputs& inputs, double rate, size_t batch, const Observer& observer) {
  double longest = inputs.rows.empty() ? inf : 0;
  for (size_t r = 0; r < inputs.rows.rows; ++r)
    longest = std::max(longest, dot(inputs.rows.row(r), inputs.rows.row(r)));
  if (rate * longest <= 2) return inf;

  const FlushSubnormals flush;
  const TailNorm norm(inputs, rate, batch);
  const double slow = slow_eigenvalue(inputs.eigenvalues);
  const double size = inputs.eigenvalues.size();
  double steps = slow == max_abs(inputs.eigenvalues) ? 128 : std::max(256.0, 2 / (rate * slow));
  double walkers = std::clamp(std::floor(5e3 / size), 300.0, 1000.0);
  double work = 0;
  const auto growth = [&](double power, double updates) -> std::optional<Growth> {
    work += walkers * updates * (inputs.rows.empty() ? size + 100 : batch * (size + 25) + square(size) / 16);
    work += inputs.rows.rows * (size + 100) * 25;  // For the anchors.
    if (work > most_work) return std::nullopt;
    return moment_growth({inputs, norm, rate, batch, power}, static_cast<size_t>(walkers), static_cast<size_t>(updates),
                         observer);
  };
  // Each round brackets the root anew from the last one, with more effort, until both sides are beyond doubt.
  constexpr double least_index = 0.02;
  for (double root = 2, factor = 2;; factor = 1 + 2 * accuracy, walkers *= 1.5, steps *= 2) {
    double low = 0;
    double high = inf;
    while (high > (1 + accuracy / 2) * low && high > least_index) {
      const std::optional<Growth> at = growth(root, steps / 4);
      if (!at || root > largest_index) return std::nullopt;
      (at->median > 0 ? high : low) = root;
      root = high == inf ? root * factor : low == 0 ? root / factor : std::sqrt(low * high);
      factor = std::min(square(factor), 2.0);
    }
    if (low == 0) root = least_index;
    const double margin = std::max(accuracy * root, least_index / 2);
    const std::optional<Growth> above = growth(root + margin, steps);
    if (!above) return std::nullopt;
    if (!(above->mean > 3 * above->error)) continue;
    if (low == 0) return 0;
    const std::optional<Growth> below = growth(root - margin, steps);
    if (!below) return std::nullopt;
    // The chord's zero is the less noisy, but is too low where the growth turns up sharply.
    const double rise = above->mean - below->mean;
    if (below->mean < 0 && rise > 8 * below->error)
      return std::midpoint(root, root + margin * (1 - 2 * above->mean / rise));
  }
}

}  // namespace sgdcast
