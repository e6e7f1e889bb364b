#include "core/law.hpp"

#include <utility>

#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

using Kind = Law::Kind;
constexpr double root3 = std::numbers::sqrt3;

// Golub-Welsch for the law with mean 0 and variance 1. The weights come from the orthonormal polynomials rather than
// the eigenvectors, so that the smallest keep their relative accuracy.
Quadrature standard_gauss_rule(Kind kind, size_t count) {
  const auto centre = [&](double k) { return kind == Kind::exponential ? 2 * k : 0.0; };
  const auto link = [&](double k) {
    if (kind == Kind::uniform) return k == 0 ? 0 : root3 * k / std::sqrt(4 * k * k - 1);
    return kind == Kind::normal ? std::sqrt(k) : k;
  };
  Matrix jacobi(count, count);
  for (size_t k = 0; k < count; ++k) {
    jacobi(k, k) = centre(k);
    if (k > 0) jacobi(k, k - 1) = jacobi(k - 1, k) = link(k);
  }
  Quadrature rule{symmetric_eigensystem(jacobi).values, {}};
  std::ranges::reverse(rule.nodes);
  for (size_t k = 0; kind != Kind::exponential && 2 * k < count; ++k) {
    const double distance = (rule.nodes[count - 1 - k] - rule.nodes[k]) / 2;
    rule.nodes[k] = -distance;
    rule.nodes[count - 1 - k] = distance;
  }
  for (const double x : rule.nodes) {
    double before = 0;
    double now = 1;
    double total = 1;
    for (size_t k = 1; k < count; ++k) {
      before = std::exchange(now, ((x - centre(k - 1)) * now - link(k - 1) * before) / link(k));
      total += now * now;
    }
    rule.weights.push_back(1 / total);
  }
  return rule;
}

Quadrature standard_even_rule(Kind kind, size_t count, double shift) {
  Quadrature rule;
  if (kind == Kind::normal) {  // The midpoint rule converges faster than any power here.
    const double reach = std::min(8.0, std::sqrt(pi * count));
    for (size_t k = 0; k < count; ++k) {
      rule.nodes.push_back(reach * ((2 * (k + shift) + 1) / count - 1));
      rule.weights.push_back(std::exp(-square(rule.nodes.back()) / 2));
    }
    return rule;
  }
  const size_t panels = (count + 1) / 2;
  for (size_t k = 0; k < 2 * panels; ++k) {
    const double u = (std::floor(k / 2.0) + 0.5 + (k % 2 == 0 ? -0.5 : 0.5) / root3) / panels;
    const double x = 25 * u * u;
    rule.nodes.push_back(kind == Kind::uniform ? root3 * (2 * u - 1) : x - 1);
    rule.weights.push_back(kind == Kind::uniform ? 1 : u * std::exp(-x));
  }
  return rule;
}

Quadrature placed(const Law& law, Quadrature rule) {
  scale(rule.weights, 1 / sum(rule.weights));
  for (double& x : rule.nodes) x = law.mean + law.deviation * x;
  return rule;
}

SGDCAST_KERNEL void stretch(Span values, double offset, double factor) {
  for (double& x : values) x = offset + factor * x;
}

}  // namespace

Law Law::choice(Vector values, Vector probabilities) {
  Law law{Kind::choice};
  for (size_t k = 0; k < values.size(); ++k) {
    if (probabilities[k] == 0) continue;
    law.choices.nodes.push_back(values[k]);
    law.choices.weights.push_back(probabilities[k]);
  }
  scale(law.choices.weights, 1 / sum(law.choices.weights));
  law.mean = law.moment(1);
  law.deviation = std::sqrt(std::max(0.0, law.moment(2) - square(law.mean)));
  return law;
}

double Law::moment(int power) const {
  if (kind != Kind::choice && kind != Kind::exponential && mean == 0 && power % 2 == 1) return 0;
  const Quadrature rule = gauss_rule(power / 2 + 1);
  double total = 0;
  for (size_t k = 0; k < rule.nodes.size(); ++k) total += rule.weights[k] * std::pow(rule.nodes[k], power);
  return total;
}

double Law::blurred_density(double blur) const {
  constexpr double root2 = std::numbers::sqrt2;
  constexpr double drowned = 20;  // In deviations. A wider blur leaves any law as good as normal.
  const auto normal = [](double x, double width) {
    return std::exp(-square(x / width) / 2) / (width * std::sqrt(2 * pi));
  };
  if (kind == Kind::choice) {
    double total = 0;
    for (size_t k = 0; k < choices.nodes.size(); ++k)
      total += choices.weights[k] * normal(choices.nodes[k] - mean, blur);
    return total;
  }
  const double ratio = blur / deviation;
  if (kind == Kind::normal || !(ratio < drowned)) return normal(0, std::hypot(blur, deviation));
  if (kind == Kind::uniform) return std::erf(root3 / ratio / root2) / (2 * root3 * deviation);
  return std::exp(square(ratio) / 2 - 1) * std::erfc((ratio - 1 / ratio) / root2) / (2 * deviation);
}

void Law::fill(Random& random, Span values) const {
  if (kind == Kind::normal) {
    random.fill_normal(values);
    if (mean != 0 || deviation != 1) stretch(values, mean, deviation);
    return;
  }
  random.fill_uniform(values);
  if (kind == Kind::uniform) return stretch(values, mean - root3 * deviation, 2 * root3 * deviation);
  for (double& x : values) {
    if (kind == Kind::exponential) {
      x = mean - deviation * (std::log(x) + 1);
    } else {
      size_t k = 0;
      for (; k + 1 < choices.weights.size() && x >= choices.weights[k]; ++k) x -= choices.weights[k];
      x = choices.nodes[k];
    }
  }
}

Quadrature Law::gauss_rule(size_t count) const {
  if (kind == Kind::choice) return choices;
  return placed(*this, standard_gauss_rule(kind, deviation == 0 ? 1 : count));
}

Quadrature Law::even_rule(size_t count, double shift) const {
  if (is_discrete() || count < (kind == Kind::uniform ? 4 : 16)) return gauss_rule(count);
  return placed(*this, standard_even_rule(kind, count, shift));
}

}  // namespace sgdcast
