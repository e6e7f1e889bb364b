#include "linear/lumping.hpp"

#include <array>

namespace sgdcast {
namespace {

constexpr size_t nodes = 16;  // They interpolate exp(2 x) on [0, 1] to 1e-17.

// A bound on how far a unit gradient, held throughout, would move a weight. It gives up beyond `enough`.
double travel(const Rule& rule, double end, double enough, const Observer& observer) {
  if (rule.is_constant()) return end * rule.at(1).rate / std::max(1 - std::abs(rule.at(1).momentum), 1 / end);
  std::vector<Update> updates(1024);
  double step = 0;
  double total = 0;
  for (double done = 0; done < end && total <= enough; done += updates.size()) {
    poll(observer, 0);
    updates.resize(static_cast<size_t>(std::min<double>(updates.size(), end - done)));
    rule.fill(done + 1, updates);
    for (const Update& update : updates) total += step = std::abs(update.momentum) * step + update.rate;
  }
  return total;
}

// Chebyshev's extreme points on [0, 1].
class Interpolation {
 public:
  using Values = std::array<double, nodes>;

  Interpolation() {
    for (size_t j = 0; j < nodes; ++j) places_[j] = square(std::sin(pi / 2 * j / (nodes - 1)));
  }

  const Values& places() const { return places_; }

  Values weights(double x) const {  // In barycentric form.
    Values weights{};
    if (const auto* node = std::ranges::find(places_, x); node != places_.end()) {
      weights[node - places_.begin()] = 1;
      return weights;
    }
    for (size_t j = 0; j < nodes; ++j) weights[j] = (j % 2 == 0 ? 1 : -1) / (x - places_[j]);
    weights.front() /= 2;
    weights.back() /= 2;
    scale(weights, 1 / sum(weights));
    return weights;
  }

 private:
  Values places_;
};

}  // namespace

std::optional<LinearProblem> lump_slow_modes(const LinearProblem& problem, double end, const Observer& observer) {
  const GradientNoise& noise = *problem.noise;
  const Rule& rule = problem.rule;
  if (noise.modes() <= max_stored_components || end < 2 * nodes || rule.precondition ||
      rule.momentum_kind != Momentum::scalar || !noise.for_spectrum({}, {}))
    return std::nullopt;
  const double stiffening = std::sqrt(1 + std::abs(noise.self_feeding()));
  Vector sorted = noise.eigenvalues();
  const auto quartile = sorted.begin() + sorted.size() / 4;
  std::ranges::nth_element(sorted, quartile);
  const double reach =
      std::min(1 / (stiffening * travel(rule, end, 1 / (stiffening * *quartile), observer)), max_abs(sorted));
  if (!(reach >= *quartile && reach > 0)) return std::nullopt;

  const Interpolation interpolation;
  Vector eigenvalues;
  Vector counts;
  ModeStart start{{}, {}, problem.start.idle_variance};
  // A mode's share of the loss may go as a power of its eigenvalue. To keep its digits it needs nodes of its own size,
  // so each factor of 256 that has modes gets a set.
  std::vector<std::optional<size_t>> firsts(300);
  for (size_t i = 0; i < noise.modes(); ++i) {
    const double eigenvalue = noise.eigenvalues()[i];
    if (eigenvalue > reach) {
      eigenvalues.push_back(eigenvalue);
      counts.push_back(1);
      start.second.push_back(problem.start.second[i]);
      continue;
    }
    const int level = eigenvalue > 0 ? std::max(0, std::ilogb(reach) - std::ilogb(eigenvalue) - 1) / 8 : 0;
    const double top = std::ldexp(reach, -8 * level);
    std::optional<size_t>& known = firsts[level];
    if (!known) {
      known = counts.size();
      for (const double place : interpolation.places()) eigenvalues.push_back(top * place);
      counts.resize(eigenvalues.size());
      start.second.resize(eigenvalues.size());
    }
    const Interpolation::Values weights = interpolation.weights(eigenvalue / top);
    add_scaled(Span(counts).subspan(*known, nodes), 1, weights);
    add_scaled(Span(start.second).subspan(*known, nodes), problem.start.second[i], weights);
  }
  start.mean.resize(eigenvalues.size());
  return LinearProblem{noise.for_spectrum(eigenvalues, counts), rule, std::move(start)};
}

}  // namespace sgdcast
