#include "lms/equilibrium.hpp"

#include "core/scalar_search.hpp"

namespace sgdcast {
namespace {

constexpr size_t moment_count = 8;
constexpr double highest_exponent = 1e4;

// Nodes with the logarithms of their weights, which reach far into the tail. Panels crowd towards the two zeros of
// 1 - rate x^2.
Quadrature log_weighted_rule(const Law& law, double rate) {
  if (law.is_discrete()) {
    Quadrature rule = law.gauss_rule(1);
    for (double& weight : rule.weights) weight = std::log(weight);
    return rule;
  }
  const bool normal = law.kind == Law::Kind::normal;
  const bool uniform = law.kind == Law::Kind::uniform;
  const double high = normal ? 300 : uniform ? std::numbers::sqrt3 : 30000;
  Vector cuts{normal || uniform ? -high : -1, high};
  for (const double z : {-10.0, 10.0, 100.0, (1 / std::sqrt(rate) - law.mean) / law.deviation,
                         (-1 / std::sqrt(rate) - law.mean) / law.deviation}) {
    if (z > cuts[0] && z < high) cuts.push_back(z);
  }
  std::ranges::sort(cuts);
  const Quadrature panel = Law::uniform(0, 1).gauss_rule(8);
  constexpr int panels = 200;
  Quadrature rule;
  for (size_t c = 0; c + 1 < cuts.size(); ++c) {
    for (size_t k = 0; k < panels * panel.nodes.size() && cuts[c + 1] > cuts[c]; ++k) {
      const double u = (std::floor(k / 8.0) + panel.nodes[k % 8]) / panels;
      const double z = cuts[c] + (cuts[c + 1] - cuts[c]) * u * u * (3 - 2 * u);
      const double log_density = normal ? -(z * z + std::log(2 * pi)) / 2 : uniform ? -std::log(2 * high) : -(z + 1);
      rule.nodes.push_back(law.mean + law.deviation * z);
      rule.weights.push_back(log_density +
                             std::log((cuts[c + 1] - cuts[c]) * 6 * u * (1 - u) * panel.weights[k % 8] / panels));
    }
  }
  return rule;
}

}  // namespace

double lms_tail_exponent(const Law& input, double rate) {
  Quadrature rule = log_weighted_rule(input, rate);
  for (double& x : rule.nodes) x = std::log(std::abs(1 - rate * x * x) + 1e-300);
  const auto log_mean = [&](double power) {
    double highest = -inf;
    for (size_t k = 0; k < rule.nodes.size(); ++k) highest = std::max(highest, rule.weights[k] + power * rule.nodes[k]);
    double total = 0;
    for (size_t k = 0; k < rule.nodes.size(); ++k) total += std::exp(rule.weights[k] + power * rule.nodes[k] - highest);
    return highest + std::log(total);
  };
  const double norm = log_mean(0);
  const auto excess = [&](double power) { return log_mean(power) - norm; };
  double low = 1e-4;
  if (excess(low) >= 0) return 0;
  for (; excess(4 * low) < 0; low *= 4) {
    if (4 * low > highest_exponent) return inf;
  }
  return find_root(excess, low, 4 * low, 44);
}

// E (v + rate H)^n = E v^n, expanded; <H^k> is a polynomial of degree k.
Vector lms_equilibrium_moments(const Matrix& series, double rate, size_t order) {
  Vector moments{1};
  for (size_t n = 1; n <= moment_count; ++n) {
    double own = 0;
    double lower = 0;
    double factor = 1;
    for (size_t k = 1; k <= std::min(n, order); ++k) {
      factor *= rate * (n + 1 - k) / k;
      own += factor * series(k, k);
      for (size_t j = 0; j < k; ++j) lower += factor * series(k, j) * moments[n - k + j];
    }
    moments.push_back(moments.back() == inf || own >= 0 ? inf : -lower / own);
  }
  return {moments.begin() + 1, moments.end()};
}

PowerLawMoments linear_diffusion_moments(double pull, double floor, double growth) {
  PowerLawMoments law{Vector(moment_count), growth > 1e-12 * pull ? 1 + pull / growth : inf};
  for (size_t n = 2; n <= moment_count; n += 2)
    law.moments[n - 1] = (n - 1) * floor * (n == 2 ? 1 : law.moments[n - 3]) / (pull - (n - 1) * growth);
  return law;
}

}  // namespace sgdcast
