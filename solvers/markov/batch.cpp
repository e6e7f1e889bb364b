#include "markov/batch.hpp"

#include <map>

#include "core/reduce.hpp"
#include "markov/plane_spread.hpp"

namespace sgdcast {
namespace {

constexpr double most_enumerated = 4096;
constexpr size_t width = 6;
constexpr size_t margin = PlaneSpread::width / 2;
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

// A stretch of one line of a lattice, and where it lies in a sum.
struct Run {
  size_t from, to, count;
};

// Those that hold all weights of at least this size.
std::vector<Run> runs_above(const Lattice& own, double least, const Lattice& total) {
  std::vector<Run> runs;
  for (size_t row = 0; row < own.counts[0] * own.counts[1]; ++row) {
    const size_t first = row * own.counts[2];
    size_t low = 0;
    size_t high = own.counts[2];
    while (low < high && std::abs(own.weights[first + low]) < least) ++low;
    while (low < high && std::abs(own.weights[first + high - 1]) < least) --high;
    if (low < high)
      runs.push_back({first + low, total.line(row / own.counts[1], row % own.counts[1]) + low, high - low});
  }
  return runs;
}

SGDCAST_WIDE_KERNEL size_t add_runs(std::span<const Run> runs, double factor, const double* __restrict from,
                                    double* __restrict to) {
  size_t work = 0;
  for (const Run& run : runs) {
    for (size_t k = 0; k < run.count; ++k) to[run.to + k] += factor * from[run.from + k];
    work += run.count + 16;
  }
  return work / 2;
}

// Most products of two tails are negligible, so a weight meets only the part of the other lattice that its size needs.
Lattice convolved(const Lattice& a, const Lattice& b, double least, Effort& effort) {
  constexpr int binades = 3;  // Weights so near in size share their runs.
  Lattice total;
  for (size_t i = 0; i < 3; ++i) {
    total.first[i] = a.first[i] + b.first[i];
    total.counts[i] = a.counts[i] + b.counts[i] - 1;
  }
  total.weights.resize(total.line(total.counts[0], 0));
  std::map<int, std::vector<Run>> runs;
  for (size_t row = 0; row < a.counts[0] * a.counts[1]; ++row) {
    double* line = &total.weights[total.line(row / a.counts[1], row % a.counts[1])];
    size_t work = 0;
    for (size_t k = 0; k < a.counts[2]; ++k) {
      const double weight = a.weights[row * a.counts[2] + k];
      if (std::abs(weight) < least) continue;
      const int level = (std::ilogb(weight) + 1) / binades;
      const auto [own, is_new] = runs.try_emplace(level);
      if (is_new) own->second = runs_above(b, std::ldexp(least, -binades * (level + 1)), total);
      work += add_runs(own->second, weight, b.weights.data(), line + k);
    }
    effort.spend(work + 4.0 * total.weights.size() / (a.counts[0] * a.counts[1]));
  }
  return trimmed(total, least);
}

// The weights at the nodes of `cells`, for points whose places are in its steps.
Vector lattice_weights(const Grid& cells, Matrix places, View weights, Effort& effort) {
  if (cells.dimension() != 2) {
    effort.spend(weights.size() * (40 * places.rows + 3 * std::pow(width, places.rows)));
    return deposit(cells, {transpose(places), {weights.begin(), weights.end()}}, width);
  }
  for (size_t i = 0; i < 2; ++i) cells.axes[i].to_positions(places.row(i));
  const auto heaviest = static_cast<size_t>(std::ranges::max_element(weights) - weights.begin());
  const auto nearest = [&](size_t i) { return static_cast<size_t>(std::lround(places(i, heaviest))); };
  RowSums sums(cells.size());
  effort.spend(PlaneSpread(cells)({places.values, weights, Vector(weights.size())},
                                  nearest(0) * cells.axes[1].cells + nearest(1), sums));
  Vector masses(cells.size());
  sums.drain([&](size_t node, double mass) { masses[node] = mass; });
  return masses;
}

// Fills `gaps` with the jumps less their mean. Returns the mean of their squares, the least and the greatest.
SGDCAST_KERNEL std::array<double, 3> spread_of(View jumps, View weights, double mean, Span gaps) {
  constexpr size_t lanes = 8;
  std::array<double, lanes> low{};
  std::array<double, lanes> high{};
  for (size_t q = 0; q < jumps.size(); ++q) gaps[q] = jumps[q] - mean;
  for (size_t first = 0; first < gaps.size(); first += lanes) {
    for (size_t k = 0; k < lanes; ++k) {
      const double gap = gaps[std::min(first + k, gaps.size() - 1)];
      low[k] = std::min(low[k], gap);
      high[k] = std::max(high[k], gap);
    }
  }
  return {interleaved_sum(gaps.size(), [&](size_t q) { return weights[q] * square(gaps[q]); }), std::ranges::min(low),
          std::ranges::max(high)};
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

BatchLaw batch_law(View jumps, View weights, const Batch& batch, Effort& effort) {
  const size_t d = batch.longest_steps.size();
  Matrix shares(d, weights.size());  // Of the mean, about their own mean and in steps.
  Vector means(d);
  Vector steps(d);
  Grid cells;
  Lattice power;
  for (size_t i = 0; i < d; ++i) {
    const View along = jumps.subspan(i * weights.size(), weights.size());
    means[i] = batch.is_whole ? along[0] : dot(along, weights);
    const auto [squares, low, high] = spread_of(along, weights, means[i], shares.row(i));
    const double variance = squares / batch.size;
    steps[i] = std::max({std::min(batch.longest_steps[i], std::sqrt(variance) / batch.per_deviation),
                         (high - low) / batch.size / batch.most_points, std::sqrt(variance) / batch.most_per_deviation,
                         batch.shortest_steps.empty() ? std::numeric_limits<double>::min() : batch.shortest_steps[i]});
    if (batch.is_whole) steps[i] = batch.longest_steps[i];
    const double in_steps = low < high ? 1 / (batch.size * steps[i]) : 0;
    scale(shares.row(i), in_steps);
    const double first = power.first[3 - d + i] = std::floor(low * in_steps) - margin;
    const size_t count = power.counts[3 - d + i] = ceil_size(high * in_steps - first) + margin + 1;
    cells.axes.push_back({(2 * first - 1) / 2, (2 * first - 1) / 2 + count, count});
  }
  power.weights = lattice_weights(cells, std::move(shares), weights, effort);
  const double least = std::max(negligible[d - 1], batch.slight);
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
  return {std::move(places), std::move(total.weights)};
}

void average_batch(Vector& jumps, Vector& weights, const Batch& batch, Effort& effort) {
  if (weights.size() == 1 || !all_finite(jumps)) return;
  if (is_enumerated(weights.size(), batch.size)) {
    effort.spend(10 * std::pow(weights.size(), batch.size) * batch.size * batch.longest_steps.size());
    return enumerate(jumps, weights, batch.size);
  }
  BatchLaw law = batch_law(jumps, weights, batch, effort);
  jumps = product_points(law.places);
  weights = std::move(law.weights);
}

}  // namespace sgdcast
