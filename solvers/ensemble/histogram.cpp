#include "ensemble/histogram.hpp"

namespace sgdcast {

Scouts::Scouts(const StochasticProcess& process, std::uint64_t seed) : process_(process) {
  while (tiles_.size() * process.lanes() < Random::lanes) tiles_.push_back(process.start(Random(seed, tiles_.size())));
}

std::vector<Vector> Scouts::sorted_at(double time, const Observer& observer) {
  constexpr double diverged = 1e100;
  const size_t lanes = process_.lanes();
  std::vector<Vector> states;
  for (const auto& tile : tiles_) {
    advance_tile(process_, *tile, time_, time, time, [&](double) { return goes_on(observer, 0); });
    const View state = tile->state();
    states.resize(state.size() / lanes);
    for (size_t k = 0; k < state.size(); ++k) {
      if (std::abs(state[k]) < diverged) states[k / lanes].push_back(state[k]);
    }
  }
  time_ = time;
  for (Vector& values : states) std::ranges::sort(values);
  return states;
}

Pilot::Pilot(const StochasticProcess& process, View times, size_t dimension, std::uint64_t seed,
             const Observer& observer)
    : centres(times.size(), dimension), box(dimension, {inf, -inf}) {
  constexpr double margin_share = 0.7;  // Of the range of all but the outer thirtieths.
  constexpr double least_margin = 1e-6;
  Scouts scouts(process, seed);
  for (size_t j = 0; j < centres.rows; ++j) {
    const std::vector<Vector> states = scouts.sorted_at(times[j], observer);
    for (size_t i = 0; i < dimension; ++i) {
      const Vector& x = states[i];
      if (x.empty()) continue;
      centres(j, i) = x[x.size() / 2];
      const double low = x[x.size() / 30];
      const double high = x[x.size() - 1 - x.size() / 30];
      const double margin = std::max(margin_share * (high - low), least_margin * (low == 0 ? 1 : std::abs(low)));
      box[i] = {std::min(box[i][0], low - margin), std::max(box[i][1], high + margin)};
    }
  }
  for (auto& range : box) range = range[0] < range[1] ? range : std::array<double, 2>{-1, 1};
}

Histogram::Histogram(std::vector<std::array<double, 2>> box, size_t runs, size_t times) : box_(std::move(box)) {
  constexpr double most_counts = 2e7;
  const double d = box_.size();
  const double most = std::min<double>(d == 1 ? 400 : 100, std::pow(most_counts / times, 1 / d));
  bins_ = std::max<size_t>(4, ceil_size(std::min(most, 4 * std::pow(runs, 1 / (2 + d)))));
  for (size_t i = 0; i < box_.size(); ++i) size_ *= bins_;
  counts_ = std::vector<std::atomic<std::uint32_t>>(times * size_);
}

void Histogram::add(const Snapshot& snapshot) {
  for (size_t lane = 0; lane < snapshot.runs; ++lane) {
    bool counts = snapshot.alive.empty() || snapshot.alive[lane] != 0;
    size_t bin = snapshot.time;
    for (size_t i = 0; i < box_.size() && counts; ++i) {
      const double x = snapshot.state[i * snapshot.lanes + lane];
      counts = x >= box_[i][0] && x <= box_[i][1];
      if (counts) bin = bin * bins_ + std::min(bins_ - 1, static_cast<size_t>((x - box_[i][0]) / width(i)));
    }
    if (counts) counts_[bin].fetch_add(1, std::memory_order_relaxed);
  }
}

Vector Histogram::centres(size_t axis) const {
  Vector all(bins_);
  for (size_t k = 0; k < bins_; ++k) all[k] = box_[axis][0] + (2 * k + 1) * width(axis) / 2;
  return all;
}

std::pair<Vector, Vector> Histogram::density(size_t first, double runs) const {
  double volume = 1;
  for (size_t i = 0; i < box_.size(); ++i) volume *= width(i);
  std::pair<Vector, Vector> both;
  for (size_t k = first * size_; k < counts_.size(); ++k) {
    const double share = counts_[k] / runs;
    both.first.push_back(share / volume);
    both.second.push_back(std::sqrt(share * (1 - share) / runs) / volume);
  }
  return both;
}

}  // namespace sgdcast
