#include "markov/passage_sequence.hpp"

#include "grid/convergence.hpp"

namespace sgdcast {
namespace {

double relative_change(double a, double b) {
  return a == b ? 0 : std::min(or_inf(std::abs(a - b) / std::min(std::abs(a), std::abs(b))), 10.0);
}

// Richardson's extrapolation from two grids of a second-order scheme. Positive quantities move by factors.
PassageLaw extrapolated(const PassageLaw& coarse, PassageLaw fine, double cell_ratio) {
  const double gain = 1 / (square(cell_ratio) - 1);
  const auto shifted = [&](double from, double to) { return to + gain * (to - from); };
  const auto scaled = [&](double from, double to) {
    return from > 0 && from < inf && to > 0 && to < inf ? to * std::pow(to / from, gain) : to;
  };
  fine.mean_time = scaled(coarse.mean_time, fine.mean_time);
  fine.hit_probability = fine.hit_probability < 0.5
                             ? scaled(coarse.hit_probability, fine.hit_probability)
                             : std::min(1.0, shifted(coarse.hit_probability, fine.hit_probability));
  for (size_t k = 0; k < quantile_levels.size(); ++k)
    fine.quantiles[k] = scaled(coarse.quantiles[k], fine.quantiles[k]);
  for (size_t j = 0; j < fine.survival.size(); ++j) {
    fine.survival[j] = std::min(std::max(shifted(coarse.survival[j], fine.survival[j]), 1 - fine.hit_probability),
                                j == 0 ? 1 : fine.survival[j - 1]);
    fine.density[j] = std::max(fine.density[j] / 2, shifted(coarse.density[j], fine.density[j]));
  }
  return fine;
}

}  // namespace

double law_change(const PassageLaw& a, const PassageLaw& b, bool discrete) {
  if (!a.sees_target || !b.sees_target) return inf;
  double worst = std::max(relative_change(a.mean_time, b.mean_time), std::abs(a.hit_probability - b.hit_probability));
  for (size_t j = 0; j < a.survival.size(); ++j) {
    worst = std::max(worst, std::abs(a.survival[j] - b.survival[j]));
    if (b.peak > 0) worst = std::max(worst, std::abs(a.density[j] - b.density[j]) / b.peak);
  }
  for (size_t k = 0; k < quantile_levels.size(); ++k) {  // Next to the hit probability a quantile is ill-conditioned.
    const bool matters = quantile_levels[k] < std::min(a.hit_probability, b.hit_probability) - 0.05;
    if (matters && (!discrete || std::abs(a.quantiles[k] - b.quantiles[k]) > 1))
      worst = std::max(worst, relative_change(a.quantiles[k], b.quantiles[k]) / 3);
  }
  return worst;
}

void PassageSequence::add(SolvedPassage next) {
  if (plain_) changes_.push_back(law_change(plain_->law, next.law, scheme_.discrete));
  next.error = refinement_error(changes_, scheme_.order) + time_error_;
  if (!plain_ || scheme_.discrete || changes_.back() == inf) {
    sharp_.reset();
    sharp_changes_.clear();
  } else {
    const double ratio = std::pow(1.0 * next.grid.size() / plain_->grid.size(), 1.0 / next.grid.dimension());
    SolvedPassage sharp{next.grid, extrapolated(plain_->law, next.law, ratio)};
    if (sharp_) {  // What the time steps may account for is counted once, below.
      const double gap = law_change(sharp_->law, sharp.law, false);
      sharp_changes_.push_back(std::max(gap - time_error_, gap / 4));
    }
    // It is trusted only while the plain laws show their second order.
    const double fall = changes_.size() > 1 ? changes_[changes_.size() - 2] / changes_.back() / square(ratio) : 0;
    if (fall > 0.75 && fall < 1.35) sharp.error = refinement_error(sharp_changes_, scheme_.order) + 1.5 * time_error_;
    sharp_ = std::move(sharp);
  }
  plain_ = std::move(next);
}

}  // namespace sgdcast
