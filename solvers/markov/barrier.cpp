#include "markov/barrier.hpp"

#include "core/scalar_search.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

// The root of E exp(steepness jump) = 1. It is zero downhill.
double steepness(View jumps, View weights) {
  const double mean = dot(jumps, weights);
  double second = 0;
  for (size_t q = 0; q < jumps.size(); ++q) second += weights[q] * square(jumps[q]);
  if (!(mean < 0 && second < inf)) return 0;
  const auto falls = [&](double rate) {
    double total = 0;
    for (size_t q = 0; q < jumps.size(); ++q) total += weights[q] * std::exp(rate * jumps[q]);
    return total < 1;
  };
  return narrowed({0, -4 * mean / second}, 5, falls).middle();
}

}  // namespace

Barrier::Barrier(const UpdateChain& chain, const Draws& draws, View start, View goal) : slopes_(8) {
  Matrix jumps(start.size(), draws.weights.size());
  for (size_t k = 0; k < slopes_.size(); ++k) {
    Slope& slope = slopes_[k];
    for (size_t i = 0; i < start.size(); ++i)
      slope.state.push_back(std::lerp(start[i], goal[i], (k + 1.0) / slopes_.size()));
    draws.fill(chain.rate(1), slope.state, jumps.values);
    for (size_t i = 0; i < start.size(); ++i) {
      const double way = goal[i] - start[i];
      scale(jumps.row(i), way > 0 ? 1 : -1);
      slope.steepness.push_back(way == 0 ? 0 : chain.batch() * steepness(jumps.row(i), draws.weights));
      slope.climb += slope.steepness[i] * std::abs(way) / slopes_.size();
    }
  }
}

Grid Barrier::resolved_by(Grid grid, double folds_in_cell) const {
  constexpr double most_added = 4;
  for (size_t i = 0; i < grid.dimension(); ++i) {
    Axis& axis = grid.axes[i];
    double folds = 0;
    for (const Slope& slope : slopes_) folds = std::max(folds, slope.steepness[i] * axis.width(slope.state[i]));
    axis.cells = ceil_size(axis.cells * std::clamp(folds / folds_in_cell, 1.0, most_added));
  }
  return grid;
}

bool Barrier::hides_goal() const {
  constexpr double high = 6;
  double climb = 0;
  for (const Slope& slope : slopes_) climb += slope.climb;
  return climb > high && slopes_.back().climb == 0;
}

}  // namespace sgdcast
