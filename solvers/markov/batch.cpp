#include "markov/batch.hpp"

#include "grid/start.hpp"

namespace sgdcast {
namespace {

constexpr double most_enumerated = 4096;
constexpr size_t width = 6;
constexpr std::array<double, max_grid_dimension> negligible{1e-18, 1e-12, 1e-10};  // Weights, by dimension.

// Weights at whole multiples of a step. Missing axes come first, and have one point.
struct Lattice {
  std::array<double, 3> first{};
  std::array<size_t, 3> counts{1, 1, 1};
  Vector weights;

  size_t line(size_t i, size_t j) const { return (i * counts[1] + j) * counts[2]; }
};

Lattice trimmed(const Lattice& whole, double least) {
  std::array<size_t, 3> low = whole.counts;
  std::array<size_t, 3> high{};
  for (size_t k = 0; k < whole.weights.size(); ++k) {
    if (std::abs(whole.weights[k]) < least) continue;
    for (size_t i = 3, rest = k; i-- > 0; rest /= whole.counts[i]) {
      low[i] = std::min(low[i], rest % whole.counts[i]);
      high[i] = std::max(high[i], rest % whole.counts[i] + 1);
    }
  }
  Lattice part;
  for (size_t i = 0; i < 3; ++i) {
    part.first[i] = whole.first[i] + low[i];
    part.counts[i] = high[i] - low[i];
  }
  for (size_t i = low[0]; i < high[0]; ++i) {
    for (size_t j = low[1]; j < high[1]; ++j)
      append(part.weights, View(whole.weights).subspan(whole.line(i, j) + low[2], part.counts[2]));
  }
  scale(part.weights, 1 / sum(part.weights));
  return part;
}

Lattice convolved(const Lattice& a, const Lattice& b, double least, Effort& effort) {
  Lattice total;
  for (size_t i = 0; i < 3; ++i) {
    total.first[i] = a.first[i] + b.first[i];
    total.counts[i] = a.counts[i] + b.counts[i] - 1;
  }
  effort.spend(a.weights.size() * (b.weights.size() + 12.0 * b.counts[0] * b.counts[1]) / 2);
  total.weights.resize(total.line(total.counts[0], 0));
  for (size_t k = 0; k < a.weights.size(); ++k) {
    if (std::abs(a.weights[k]) < least) continue;
    const size_t row = k / a.counts[2];
    const Span corner = Span(total.weights).subspan(total.line(row / a.counts[1], row % a.counts[1]) + k % a.counts[2]);
    for (size_t i = 0; i < b.counts[0]; ++i) {
      for (size_t j = 0; j < b.counts[1]; ++j)
        add_scaled(corner.subspan(total.line(i, j), b.counts[2]), a.weights[k], View(b.weights).subspan(b.line(i, j)));
    }
  }
  return trimmed(total, least);
}

void enumerate(Vector& jumps, Vector& weights, size_t batch) {
  const size_t draws = weights.size();
  const size_t d = jumps.size() / draws;
  Vector products(static_cast<size_t>(std::lround(std::pow(draws, batch))), 1);
  Matrix means(d, products.size());
  for (size_t k = 0; k < products.size(); ++k) {
    for (size_t b = 0, rest = k; b < batch; ++b, rest /= draws) {
      products[k] *= weights[rest % draws];
      for (size_t i = 0; i < d; ++i) means(i, k) += jumps[i * draws + rest % draws] / batch;
    }
  }
  jumps = std::move(means.values);
  weights = std::move(products);
}

}  // namespace

bool is_enumerated(size_t draws, size_t batch) { return std::pow(draws, batch) <= most_enumerated; }

void average_batch(Vector& jumps, Vector& weights, const Batch& batch, Effort& effort) {
  if (weights.size() == 1 || !all_finite(jumps)) return;
  const size_t d = batch.longest_steps.size();
  if (is_enumerated(weights.size(), batch.size)) {
    effort.spend(10 * std::pow(weights.size(), batch.size) * batch.size * d);
    return enumerate(jumps, weights, batch.size);
  }
  effort.spend(weights.size() * (40 * d + 3 * std::pow(width, d)));
  Cloud shares{Matrix(weights.size(), d), weights};  // Of the mean, about their own mean and in steps.
  Vector means(d);
  Vector steps(d);
  Grid cells;
  Lattice power;
  for (size_t i = 0; i < d; ++i) {
    const View along = View(jumps).subspan(i * weights.size(), weights.size());
    means[i] = dot(along, weights);
    double variance = 0;
    for (size_t q = 0; q < along.size(); ++q) variance += weights[q] * square(along[q] - means[i]) / batch.size;
    const auto [low, high] = std::ranges::minmax(along);
    steps[i] = std::max({std::min(batch.longest_steps[i], std::sqrt(variance) / batch.per_deviation),
                         (high - low) / batch.size / batch.most_points, std::sqrt(variance) / batch.most_per_deviation,
                         std::numeric_limits<double>::min()});
    const auto in_steps = [&](double jump) { return low < high ? (jump - means[i]) / batch.size / steps[i] : 0; };
    for (size_t q = 0; q < along.size(); ++q) shares.points(q, i) = in_steps(along[q]);
    const double first = power.first[3 - d + i] = std::floor(in_steps(low)) - width / 2.0;
    const size_t count = power.counts[3 - d + i] = ceil_size(in_steps(high) - first) + width / 2 + 1;
    cells.axes.push_back({(2 * first - 1) / 2, (2 * first - 1) / 2 + count, count});
  }
  power.weights = deposit(cells, shares, width);
  const double least = negligible[d - 1];
  power = trimmed(power, least / batch.size);
  Lattice total{.weights = {1}};
  for (size_t left = batch.size; left > 0; left /= 2) {
    if (left % 2 == 1) total = convolved(total, power, least, effort);
    if (left > 1) power = convolved(power, power, least / left, effort);
  }
  std::vector<Vector> places(d);
  for (size_t i = 0; i < d; ++i) {
    for (size_t k = 0; k < total.counts[3 - d + i]; ++k)
      places[i].push_back(means[i] + (total.first[3 - d + i] + k) * steps[i]);
  }
  jumps = product_points(places);
  weights = std::move(total.weights);
}

}  // namespace sgdcast
